// Duplicates, pipes, locks and fcntl.
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <unistd.h>

#include "compiler/guest/host.h"

int __original_fcntl(int fd, int command, ...);

/// Gives `fd`, or -1 after an `error`.
static int finish_copy(int error, int fd, bool closes_on_exec) {
  if (error == 0 && closes_on_exec) error = REQUEST(close_on_exec_set, fd, true);
  return error == 0 ? fd : posix_result(error);
}

static int copy_from(int fd, int first, bool closes_on_exec) {
  int copy = -1;
  const int error = REQUEST(descriptor_copy, fd, first, ADDRESS(&copy));
  return finish_copy(error, copy, closes_on_exec);
}

int dup(int fd) { return copy_from(fd, 0, false); }

int dup2(int from, int to) {
  return finish_copy(REQUEST(descriptor_copy_onto, from, to), to, false);
}

int dup3(int from, int to, int flags) {
  if (from == to || (flags & ~O_CLOEXEC) != 0) return posix_result(EINVAL);
  return finish_copy(REQUEST(descriptor_copy_onto, from, to), to, flags != 0);
}

int pipe2(int ends[2], int flags) {
  if (posix_result(REQUEST(pipe_open, flags & ~O_CLOEXEC, ADDRESS(ends))) != 0) return -1;
  for (int i = 0; i < 2; ++i) finish_copy(0, ends[i], flags & O_CLOEXEC);
  return 0;
}

int pipe(int ends[2]) { return pipe2(ends, 0); }

/// As on Linux, only appending and not blocking can change, and the other bits are ignored.
static int set_status_flags(int fd, int flags) {
  const int changeable = O_APPEND | O_NONBLOCK;
  const int old = __original_fcntl(fd, F_GETFL);
  return old < 0 ? -1 : __original_fcntl(fd, F_SETFL, (old & ~changeable) | (flags & changeable));
}

static int control(int fd, int command, va_list rest) {
  switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      return copy_from(fd, va_arg(rest, int), command == F_DUPFD_CLOEXEC);
    case F_GETFD: {
      if (!__ferry_is_host()) break;
      int closes = 0;
      return posix_result(REQUEST(close_on_exec_get, fd, ADDRESS(&closes))) == 0 ? closes : -1;
    }
    case F_SETFD:
      if (!__ferry_is_host()) break;
      return posix_result(REQUEST(close_on_exec_set, fd, va_arg(rest, int) & FD_CLOEXEC));
    case F_SETFL:
      return set_status_flags(fd, va_arg(rest, int));
    case F_GETLK:
      return posix_result(REQUEST(record_lock_get, fd, ADDRESS(va_arg(rest, struct flock*))));
    case F_SETLK:
    case F_SETLKW: {
      const struct flock* lock = va_arg(rest, struct flock*);
      return posix_result(REQUEST(record_lock_set, fd, ADDRESS(lock), command == F_SETLKW));
    }
  }
  return __original_fcntl(fd, command);
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const int result = control(fd, command, rest);
  va_end(rest);
  return result;
}

int flock(int fd, int operation) { return posix_result(REQUEST(file_lock, fd, operation)); }

int lockf(int fd, int command, off_t size) {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = size};
  switch (command) {
    case F_LOCK:
      return fcntl(fd, F_SETLKW, &lock);
    case F_TLOCK:
      return fcntl(fd, F_SETLK, &lock);
    case F_ULOCK:
      lock.l_type = F_UNLCK;
      return fcntl(fd, F_SETLK, &lock);
    case F_TEST:
      lock.l_type = F_RDLCK;
      if (fcntl(fd, F_GETLK, &lock) != 0) return -1;
      return posix_result(lock.l_type == F_UNLCK ? 0 : EACCES);
  }
  return posix_result(EINVAL);
}

/// A terminal has no path among what was shared.
int ttyname_r(int fd, char* buffer, size_t size) {
  (void)buffer, (void)size;
  return isatty(fd) ? ENODEV : errno;
}

char* ttyname(int fd) { return errno = ttyname_r(fd, NULL, 0), NULL; }
