// Hands whole paths to Ferry, which keeps the working folder. On another runtime wasi-libc looks
// them up among the preopened folders.
#include "compiler/guest/musl.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/guest/files/paths.h"
#include "lock.h"

int __original___wasilibc_find_relpath_alloc(const char* path, const char** prefix, char** buffer,
                                             size_t* capacity, int may_grow);
int __original_chdir(const char* path);
char* __original_getcwd(char* buffer, size_t size);
char* __original_realpath(const char* path, char* buffer);

/// Ferry takes whole paths, and gives POSIX's errors, once it has had a request.
__attribute__((constructor(50))) static void greet_host(void) { __ferry_is_host(); }

int __wasilibc_find_relpath_alloc(const char* path, const char** prefix, char** buffer,
                                  size_t* capacity, int may_grow) {
  if (__ferry_is_host()) {
    *prefix = "";
    *buffer = (char*)path;
    return AT_FDCWD;
  }
  // The original builds the absolute path in a buffer that all threads share.
  static volatile int lock[1] __attribute__((unused));
  LOCK(lock);
  const int folder =
      __original___wasilibc_find_relpath_alloc(path, prefix, buffer, capacity, may_grow);
  UNLOCK(lock);
  return folder;
}

int __wasilibc_find_relpath(const char* path, const char** prefix, char** buffer, size_t capacity) {
  return __wasilibc_find_relpath_alloc(path, prefix, buffer, &capacity, 0);
}

int chdir(const char* path) {
  if (!__ferry_is_host()) return __original_chdir(path);
  return posix_result(REQUEST(working_folder_set, AT_FDCWD, PATH(path)));
}

int fchdir(int fd) {
  return posix_result(fd < 0 ? EBADF : REQUEST(working_folder_set, fd, PATH(".")));
}

/// Allocates the result if there is no buffer.
static char* real_path(const char* path, char* buffer, size_t capacity) {
  char own[PATH_MAX];
  const int error = REQUEST(real_path_get, PATH(path), ADDRESS(buffer ? buffer : own), capacity);
  if (posix_result(error) != 0) return NULL;
  return buffer ? buffer : strdup(own);
}

char* getcwd(char* buffer, size_t size) {
  if (!__ferry_is_host()) return __original_getcwd(buffer, size);
  if (buffer != NULL && size == 0) return errno = EINVAL, NULL;
  if (buffer != NULL || size == 0) return real_path(".", buffer, buffer ? size : PATH_MAX);
  char* allocated = malloc(size);
  if (allocated == NULL || real_path(".", allocated, size) != NULL) return allocated;
  free(allocated);
  return NULL;
}

char* get_current_dir_name(void) { return getcwd(NULL, 0); }

char* realpath(const char* restrict path, char* restrict buffer) {
  if (!__ferry_is_host() || path == NULL) return __original_realpath(path, buffer);
  return real_path(path, buffer, PATH_MAX);
}
