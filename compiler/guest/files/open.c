// Opens and creates files, with their modes.
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/guest/files/paths.h"

int __original___wasilibc_nocwd_openat_nomode(int folder, const char* path, int flags);
int __original_open(const char* path, int flags, ...);
int __original_mkdir(const char* path, mode_t mode);
int __original_mkdirat(int folder, const char* path, mode_t mode);

enum { everyone_reads_and_writes = 0666, status_flags = 0xfff, creation_flags_shift = 12 };

static __wasi_rights_t rights_for(int flags) {
  const __wasi_rights_t reading = __WASI_RIGHTS_FD_READ | __WASI_RIGHTS_FD_READDIR;
  const __wasi_rights_t writing =
      __WASI_RIGHTS_FD_WRITE | __WASI_RIGHTS_FD_ALLOCATE | __WASI_RIGHTS_FD_FILESTAT_SET_SIZE;
  return ~((flags & O_RDONLY ? 0 : reading) | (flags & O_WRONLY ? 0 : writing));
}

/// Many programs know that O_RDONLY is zero on Linux, and leave it out.
static int with_access_mode(int flags) { return flags & O_ACCMODE ? flags : flags | O_RDONLY; }

static int open_on_ferry(int folder, const char* path, int flags, mode_t mode) {
  const int stream = descriptor_named(path);
  int fd = -1;
  int error = stream >= 0 ? REQUEST(descriptor_copy, stream, 0, ADDRESS(&fd))
                          : REQUEST(open_with_mode, folder,
                                    lookup_flags(flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0),
                                    PATH(path), flags >> creation_flags_shift & 0xfff,
                                    rights_for(with_access_mode(flags)), UINT64_MAX,
                                    flags & status_flags, mode, ADDRESS(&fd));
  if (error == 0 && (flags & O_CLOEXEC)) error = REQUEST(close_on_exec_set, fd, true);
  return error == 0 ? fd : posix_result(error);
}

/// The library's own calls, as fopen's, end here.
int __wasilibc_nocwd_openat_nomode(int folder, const char* path, int flags) {
  if (__ferry_is_host()) return open_on_ferry(folder, path, flags, everyone_reads_and_writes);
  return __original___wasilibc_nocwd_openat_nomode(folder, path, with_access_mode(flags));
}

static int open_with(int folder, const char* path, int flags, va_list rest) {
  if (!__ferry_is_host()) {
    return folder == AT_FDCWD || path[0] == '/'
               ? __original_open(path, flags)
               : __wasilibc_nocwd_openat_nomode(folder, path, flags);
  }
  // A call that lacks the mode has a null list. Linux would use whatever a register held.
  const mode_t mode =
      (flags & O_CREAT) && rest != NULL ? va_arg(rest, mode_t) : everyone_reads_and_writes;
  return open_on_ferry(folder, path, flags, mode);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_with(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return fd;
}

int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_with(folder, path, flags, rest);
  va_end(rest);
  return fd;
}

int mkdirat(int folder, const char* path, mode_t mode) {
  if (__ferry_is_host()) return posix_result(REQUEST(folder_create, folder, PATH(path), mode));
  if (folder == AT_FDCWD || path[0] == '/') return __original_mkdir(path, mode);
  return __original_mkdirat(folder, path, mode);
}

int mkdir(const char* path, mode_t mode) { return mkdirat(AT_FDCWD, path, mode); }

int mkfifoat(int folder, const char* path, mode_t mode) {
  return posix_result(REQUEST(named_pipe_create, folder, PATH(path), mode));
}

int mkfifo(const char* path, mode_t mode) { return mkfifoat(AT_FDCWD, path, mode); }

int mknod(const char* path, mode_t mode, dev_t device) {
  (void)device;
  if (S_ISFIFO(mode)) return mkfifo(path, mode);
  if ((mode & S_IFMT) != 0 && !S_ISREG(mode)) return posix_result(EPERM);
  const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  return fd < 0 ? -1 : close(fd);
}

mode_t umask(mode_t mask) {
  mode_t old = 0;
  REQUEST(creation_mask_swap, mask, ADDRESS(&old));
  return old;
}
