// Making, addressing and connecting sockets, and their options.
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "compiler/guest/host.h"

enum { creation_flags = SOCK_NONBLOCK | SOCK_CLOEXEC };

static __wasi_fdflags_t descriptor_flags(int flags) {
  return flags & SOCK_NONBLOCK ? __WASI_FDFLAGS_NONBLOCK : 0;
}

static int made(int fd, int flags) {
  if (flags & SOCK_CLOEXEC) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return fd;
}

int socket(int domain, int type, int protocol) {
  int fd;
  const int error = REQUEST(socket_open, domain, type & ~creation_flags, protocol,
                            descriptor_flags(type), ADDRESS(&fd));
  return error ? posix_result(error) : made(fd, type);
}

int socketpair(int domain, int type, int protocol, int fds[2]) {
  if (domain != AF_UNIX) return posix_result(EOPNOTSUPP);
  if (protocol != 0) return posix_result(EPROTONOSUPPORT);
  const int error =
      REQUEST(socket_pair, type & ~creation_flags, descriptor_flags(type), ADDRESS(fds));
  for (int i = 0; i < 2 && error == 0; ++i) made(fds[i], type);
  return posix_result(error);
}

int bind(int fd, const struct sockaddr* address, socklen_t size) {
  return posix_result(REQUEST(socket_bind, fd, ADDRESS(address), size));
}

int listen(int fd, int backlog) { return posix_result(REQUEST(socket_listen, fd, backlog)); }

int connect(int fd, const struct sockaddr* address, socklen_t size) {
  return posix_result(REQUEST(socket_connect, fd, ADDRESS(address), size));
}

int accept4(int fd, struct sockaddr* restrict address, socklen_t* restrict size, int flags) {
  if (flags & ~creation_flags) return posix_result(EINVAL);
  int accepted;
  int error;
  if (__ferry_is_host()) {
    error = REQUEST(socket_accept, fd, descriptor_flags(flags), ADDRESS(address), ADDRESS(size),
                    ADDRESS(&accepted));
  } else {
    // WASI does not tell who the peer is, so its address is of no family.
    error = __wasi_sock_accept(fd, descriptor_flags(flags), &accepted);
    if (error == 0 && address) {
      memset(address, 0, *size);
      *size = sizeof *address;
    }
  }
  return error ? posix_result(error) : made(accepted, flags);
}

int accept(int fd, struct sockaddr* restrict address, socklen_t* restrict size) {
  return accept4(fd, address, size, 0);
}

int getsockname(int fd, struct sockaddr* restrict address, socklen_t* restrict size) {
  return posix_result(REQUEST(socket_address, fd, ADDRESS(address), ADDRESS(size)));
}

int getpeername(int fd, struct sockaddr* restrict address, socklen_t* restrict size) {
  return posix_result(REQUEST(socket_peer, fd, ADDRESS(address), ADDRESS(size)));
}

int __original_getsockopt(int, int, int, void*, socklen_t*);

int getsockopt(int fd, int level, int name, void* restrict value, socklen_t* restrict size) {
  if (!__ferry_is_host()) return __original_getsockopt(fd, level, name, value, size);
  return posix_result(REQUEST(socket_get_option, fd, level, name, ADDRESS(value), ADDRESS(size)));
}

int setsockopt(int fd, int level, int name, const void* value, socklen_t size) {
  return posix_result(REQUEST(socket_set_option, fd, level, name, ADDRESS(value), size));
}
