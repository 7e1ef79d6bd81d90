// A loopback socket for a guest or a device to talk to.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <string>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"

namespace ferry::test {

inline std::string read_to_end(const Descriptor& stream) {
  std::string text;
  char piece[4096];
  for (ssize_t size = 0; (size = ::read(stream.get(), piece, sizeof piece)) > 0;) {
    text.append(piece, size);
  }
  return text;
}

struct Listener {
  /// One that is not `listening` holds its port, and refuses connections.
  explicit Listener(bool listening = true) {
    place.sin_family = AF_INET;
    place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof place;
    auto* generic = reinterpret_cast<sockaddr*>(&place);
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (::bind(socket.get(), generic, size) != 0 || (listening && ::listen(socket.get(), 8) != 0) ||
        ::getsockname(socket.get(), generic, &size) != 0) {
      fail_errno("cannot listen");
    }
  }

  std::string address() const { return fmt::format("127.0.0.1:{}", ntohs(place.sin_port)); }

  /// Gives no descriptor if nothing has connected.
  Descriptor accept() const {
    return Descriptor(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  }

  Descriptor connect() const {
    Descriptor client(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (::connect(client.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0) {
      fail_errno("cannot connect");
    }
    return client;
  }

  Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  sockaddr_in place = {};
};

}  // namespace ferry::test
