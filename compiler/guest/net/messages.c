// Sending and receiving on sockets. What WASI can say goes through WASI.
#include <sys/socket.h>
#include <sys/uio.h>

#include "compiler/guest/host.h"

ssize_t __original_send(int, const void*, size_t, int);
ssize_t __original_recv(int, void*, size_t, int);

ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  // Control messages could pass descriptors, or choose a packet's route.
  if (message->msg_controllen != 0) return posix_result(EOPNOTSUPP);
  ssize_t sent;
  const int error = REQUEST(socket_send, fd, ADDRESS(message->msg_iov), message->msg_iovlen, flags,
                            ADDRESS(message->msg_namelen != 0 ? message->msg_name : NULL),
                            message->msg_namelen, ADDRESS(&sent));
  return error ? posix_result(error) : sent;
}

ssize_t sendto(int fd, const void* bytes, size_t size, int flags, const struct sockaddr* address,
               socklen_t address_size) {
  struct iovec piece = {(void*)bytes, size};
  const struct msghdr message = {
      .msg_name = (void*)address, .msg_namelen = address_size, .msg_iov = &piece, .msg_iovlen = 1};
  return sendmsg(fd, &message, flags);
}

ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  if (flags != 0 && __ferry_is_host()) return sendto(fd, bytes, size, flags, NULL, 0);
  return __original_send(fd, bytes, size, flags & ~MSG_NOSIGNAL);
}

static ssize_t receive(int fd, const struct iovec* pieces, int count, int flags, void* address,
                       socklen_t* address_size, int* flags_result) {
  ssize_t received;
  const int error = REQUEST(socket_receive, fd, ADDRESS(pieces), count, flags, ADDRESS(address),
                            ADDRESS(address_size), ADDRESS(&received), ADDRESS(flags_result));
  return error ? posix_result(error) : received;
}

ssize_t recvmsg(int fd, struct msghdr* message, int flags) {
  const ssize_t received = receive(fd, message->msg_iov, message->msg_iovlen, flags,
                                   message->msg_name, &message->msg_namelen, &message->msg_flags);
  // No option that asks for control messages can be set.
  if (received >= 0) message->msg_controllen = 0;
  return received;
}

ssize_t recvfrom(int fd, void* restrict bytes, size_t size, int flags,
                 struct sockaddr* restrict address, socklen_t* restrict address_size) {
  int ignored;
  return receive(fd, &(struct iovec){bytes, size}, 1, flags, address, address_size, &ignored);
}

ssize_t recv(int fd, void* bytes, size_t size, int flags) {
  if ((flags & ~(MSG_PEEK | MSG_WAITALL)) != 0 && __ferry_is_host()) {
    return recvfrom(fd, bytes, size, flags, NULL, NULL);
  }
  return __original_recv(fd, bytes, size, flags);
}
