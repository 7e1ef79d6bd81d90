// ioctl. The host knows the requests and their arguments.
#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "compiler/guest/host.h"

/// The two requests of wasi-libc, by the numbers that older objects have for them.
enum { wasi_fionread = 1, wasi_fionbio = 2 };

int __original_ioctl(int, int, ...);

int ioctl(int fd, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  // A call with no third argument passes a null list.
  const uintptr_t argument = arguments ? va_arg(arguments, uintptr_t) : 0;
  va_end(arguments);

  if (request == wasi_fionread) request = FIONREAD;
  if (request == wasi_fionbio) request = FIONBIO;
  if (request == FIOCLEX || request == FIONCLEX) {
    return fcntl(fd, F_SETFD, request == FIOCLEX ? FD_CLOEXEC : 0);
  }
  if (!__ferry_is_host()) {
    if (request != FIONREAD && request != FIONBIO) return posix_result(ENOTTY);
    return __original_ioctl(fd, request == FIONREAD ? wasi_fionread : wasi_fionbio, argument);
  }
  int result;
  const int error = REQUEST(file_control, fd, request, argument, ADDRESS(&result));
  return error ? posix_result(error) : result;
}
