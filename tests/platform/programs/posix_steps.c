// Takes the steps that its arguments name, each followed by a path, and prints how they end.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "posix_show.h"

static const char* outcome(int succeeded) { return succeeded ? "ok" : error_name(); }

static const char* content_of(const char* path) {
  static char text[64];
  FILE* file = fopen(path, "r");
  return file == NULL ? error_name() : fgets(text, sizeof text, file) ? text : "empty";
}

static const char* lock(const char* path, int command) {
  struct flock range = {.l_type = F_WRLCK, .l_start = 2, .l_len = 3};
  return outcome(fcntl(open(path, O_RDWR), command, &range) == 0);
}

static char* mapped(const char* path, int access) {
  char* bytes =
      mmap(NULL, 4, access, MAP_SHARED, open(path, access & PROT_WRITE ? O_RDWR : O_RDONLY), 0);
  if (bytes == MAP_FAILED) err(1, "%s", path);
  return bytes;
}

/// Waits for a file, by which the test says that it may go on.
static const char* await(const char* path) {
  while (access(path, F_OK) != 0) usleep(1000);
  return "ok";
}

__attribute__((noinline)) unsigned churn(const char* bytes) {
  unsigned sum = 0;
  for (unsigned i = 0; i < 2000000; ++i) sum = sum * 31 + bytes[i % 4];
  return sum;
}

/// Sums a mapped file before and after a write to it.
static const char* sums(const char* path) {
  const char* bytes = mapped(path, PROT_READ);
  const unsigned first = churn(bytes);
  if (pwrite(open(path, O_WRONLY), "!", 1, 0) != 1) return error_name();
  return churn(bytes) != first ? "changed" : "stale";
}

static void impossible(void) {
  SHOW(fork());
  SHOW(execlp("ls", "ls", NULL));
  SHOW(waitpid(-1, NULL, 0));
  SHOW(system(NULL));
  SHOW(system("ls"));
  TRY_POINTER(popen("ls", "r"));
  TRY_POINTER(dlopen("libm.so", RTLD_NOW));
  SHOW(dlerror() != NULL);
  char* page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SHOW(mprotect(page, 1, PROT_NONE));
  SHOW(mlock(page, 1));
  SHOW(fchmod(1, 0777));
  TRY_POINTER(tmpfile());
  openlog("sensor", 0, LOG_DAEMON);
  syslog(LOG_ERR, "reading %d", 7);
  warnx("warned");
}

static const char* take_step(const char* step, char* path) {
  static char* held;
#define IS(name) (strcmp(step, name) == 0)
  if (IS("read")) return content_of(path);
  if (IS("write")) return outcome(fopen(path, "w") != NULL);
  if (IS("update")) return outcome(open(path, O_RDWR) >= 0);
  if (IS("mkdir")) return outcome(mkdir(path, 0777) == 0);
  if (IS("mkstemp")) return outcome(mkstemp(path) >= 0);
  if (IS("unlink")) return outcome(unlink(path) == 0);
  if (IS("link")) return outcome(link(path, "/out/link") == 0);
  if (IS("writable")) return outcome(access(path, W_OK) == 0);
  if (IS("chmod")) return outcome(chmod(path, 0600) == 0);
  if (IS("fchmod")) return outcome(fchmod(open(path, O_RDONLY), 0600) == 0);
  if (IS("touch")) return outcome(futimens(open(path, O_RDONLY), NULL) == 0);
  if (IS("setuid")) return outcome(chmod(path, 04755) == 0 || open(path, O_CREAT, 02755) >= 0);
  if (IS("lock")) return lock(path, F_SETLK);
  if (IS("await-lock")) return lock(path, F_SETLKW);
  if (IS("close")) return outcome(close(open(path, O_RDONLY)) == 0);
  if (IS("await")) return await(path);
  if (IS("map")) return held = mapped(path, PROT_READ | PROT_WRITE);
  if (IS("mapped")) return held;
  if (IS("store")) return strcpy(held, path);
  if (IS("sums")) return sums(path);
  if (IS("prompt")) return printf("name? "), fgets(path, 4, stdin);
  if (IS("impossible")) return impossible(), "ok";
  errx(2, "no step %s", step);
}

int main(int count, char** arguments) {
  for (int i = 1; i + 1 < count; i += 2) {
    printf("%s\n", take_step(arguments[i], arguments[i + 1]));
    fflush(stdout);
  }
}
