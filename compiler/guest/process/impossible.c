// What needs another process or machine code. These link, so that programs which seldom call them
// build, and they fail with ENOSYS.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/guest/host.h"

#pragma clang diagnostic ignored "-Wunused-parameter"

static int impossible(void) { return posix_result(ENOSYS); }

pid_t fork(void) { return impossible(); }
pid_t vfork(void) { return impossible(); }
int daemon(int keeps_folder, int keeps_streams) { return impossible(); }
int chroot(const char* path) { return impossible(); }

int execve(const char* path, char* const arguments[], char* const variables[]) {
  return impossible();
}
int execvpe(const char* name, char* const arguments[], char* const variables[]) {
  return impossible();
}
int fexecve(int fd, char* const arguments[], char* const variables[]) { return impossible(); }
int execv(const char* path, char* const arguments[]) { return impossible(); }
int execvp(const char* name, char* const arguments[]) { return impossible(); }
int execl(const char* path, const char* first, ...) { return impossible(); }
int execle(const char* path, const char* first, ...) { return impossible(); }
int execlp(const char* name, const char* first, ...) { return impossible(); }

pid_t wait(int* status) { return impossible(); }
pid_t waitpid(pid_t process, int* status, int flags) { return impossible(); }
pid_t wait3(int* status, int flags, struct rusage* usage) { return impossible(); }
pid_t wait4(pid_t process, int* status, int flags, struct rusage* usage) { return impossible(); }

/// Null asks whether there is a shell.
int system(const char* command) { return command == NULL ? 0 : impossible(); }
FILE* popen(const char* command, const char* mode) { return impossible(), NULL; }
int pclose(FILE* stream) { return impossible(); }

static _Thread_local bool library_failed;

static void* no_library(void) {
  library_failed = true;
  return impossible(), NULL;
}

void* dlopen(const char* path, int flags) { return no_library(); }
void* dlsym(void* restrict library, const char* restrict name) { return no_library(); }
int dlclose(void* library) { return no_library(), -1; }

char* dlerror(void) {
  if (!library_failed) return NULL;
  library_failed = false;
  return "a WebAssembly module cannot load libraries";
}
