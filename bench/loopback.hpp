// Blocking TCP sockets on 127.0.0.1, without Nagle's delay.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"

namespace ferry::bench {

/// `attach` is bind or connect. A small receive buffer keeps a shaped link's queue short.
inline Descriptor loopback_socket(uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  const int buffer = 64 << 10;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &buffer, sizeof buffer);
  const sockaddr_in place{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0) {
    fail_errno(fmt::format("127.0.0.1:{}", port));
  }
  return socket;
}

inline Descriptor connect_to(uint16_t port) { return loopback_socket(port, ::connect); }

struct Listener {
  Listener() : socket(loopback_socket(0, ::bind)) {
    sockaddr_in place{};
    socklen_t size = sizeof place;
    ::listen(socket.get(), 16);
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&place), &size);
    port = ntohs(place.sin_port);
  }
  Descriptor accept() const { return Descriptor(::accept(socket.get(), nullptr, nullptr)); }

  Descriptor socket;
  uint16_t port = 0;
};

}  // namespace ferry::bench
