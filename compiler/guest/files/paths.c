// Hands whole paths to Ferry, which keeps the working folder. On another runtime they are looked up
// here, among the preopened folders.
#include "compiler/guest/musl.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wasi/libc-find-relpath.h>

#include "compiler/guest/files/paths.h"
#include "lock.h"

char* __original_getcwd(char* buffer, size_t size);
char* __original_realpath(const char* path, char* buffer);

/// Ferry takes whole paths, and gives POSIX's errors, once it has had a request.
__attribute__((constructor(50))) static void greet_host(void) { __ferry_is_host(); }

/// The working folder on another runtime.
extern char* __wasilibc_cwd;
static volatile int folder_lock[1] __attribute__((unused));

/// Writes the path as it is seen from the root. False if it is too long.
static bool join_to_working_folder(const char* path, char joined[PATH_MAX]) {
  while (path[0] == '.' && (path[1] == '/' || path[1] == '\0')) path += 1 + strspn(path + 1, "/");
  LOCK(folder_lock);
  const char* folder = *path == '/' ? "" : __wasilibc_cwd;
  const size_t size = strlcpy(joined, folder, PATH_MAX);
  UNLOCK(folder_lock);
  if (size != 0 && joined[size - 1] != '/' && *path != '\0') strlcat(joined, "/", PATH_MAX);
  return strlcat(joined, path, PATH_MAX) < PATH_MAX - 1;
}

static int find_preopen(const char* path, const char** prefix, char** buffer, size_t* capacity,
                        int may_grow) {
  char joined[PATH_MAX];
  const char* rest = NULL;
  if (*path == '\0') return posix_result(ENOENT);
  if (!join_to_working_folder(path, joined)) return posix_result(ENAMETOOLONG);
  const int folder = __wasilibc_find_abspath(joined, prefix, &rest);
  if (folder < 0) return -1;
  if (strlen(rest) >= *capacity) {
    char* larger = may_grow ? realloc(*buffer, strlen(rest) + 1) : NULL;
    if (larger == NULL) return posix_result(may_grow ? ENOMEM : ERANGE);
    *buffer = larger;
    *capacity = strlen(rest) + 1;
  }
  strcpy(*buffer, rest);
  return folder;
}

/// Gives the folder from which the path in `buffer` leads to the file.
int __wasilibc_find_relpath_alloc(const char* path, const char** prefix, char** buffer,
                                  size_t* capacity, int may_grow) {
  if (!__ferry_is_host()) return find_preopen(path, prefix, buffer, capacity, may_grow);
  *prefix = "";
  *buffer = (char*)path;
  return AT_FDCWD;
}

int __wasilibc_find_relpath(const char* path, const char** prefix, char** buffer, size_t capacity) {
  return __wasilibc_find_relpath_alloc(path, prefix, buffer, &capacity, 0);
}

static int enter_preopened(const char* path) {
  static char folder[PATH_MAX];
  char joined[PATH_MAX];
  struct stat status;
  if (stat(path, &status) != 0) return -1;
  if (!S_ISDIR(status.st_mode)) return posix_result(ENOTDIR);
  join_to_working_folder(path, joined);
  LOCK(folder_lock);
  __wasilibc_cwd = strcpy(folder, joined);
  UNLOCK(folder_lock);
  return 0;
}

int chdir(const char* path) {
  if (!__ferry_is_host()) return enter_preopened(path);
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
