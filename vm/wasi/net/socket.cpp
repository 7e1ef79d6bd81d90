// What the calls on sockets share.
#include "vm/wasi/net/socket.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "vm/wasi/clock.hpp"

namespace ferry::wasi {
namespace {

/// How often to look at what poll cannot wait for.
constexpr uint64_t socket_tick = 2'000'000;

/// So that a flood cannot keep a call from its next wait, where it can be stopped.
constexpr int max_drops_at_once = 256;

std::optional<Endpoint> peer_of(const OpenFile& socket) {
  SocketAddress peer = {};
  socklen_t size = sizeof peer;
  ::getpeername(socket.descriptor.get(), &peer.any, &size);
  return Endpoint::of(peer.any);
}

}  // namespace

SocketState& socket_state(OpenFile& socket) {
  if (!socket.socket) {
    // The guest was given this one. If that has no peer, it was meant to hear everyone.
    socket.socket = std::make_shared<SocketState>();
    socket.socket->serves = socket.type == FileType::datagram_socket && !peer_of(socket);
  }
  return *socket.socket;
}

int socket_number(const OpenFile& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  checked(::getsockopt(socket.descriptor.get(), SOL_SOCKET, option, &value, &size));
  return value;
}

std::optional<uint64_t> SocketWait::time_left() {
  if (!may_wait_) return 0;
  const uint64_t time = now(CLOCK_MONOTONIC);
  if (deadline_ == 0) {
    timeval timeout = {};
    socklen_t size = sizeof timeout;
    checked(::getsockopt(socket_.descriptor.get(), SOL_SOCKET,
                         event_ == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size));
    const uint64_t limit =
        to_nanoseconds({timeout.tv_sec, static_cast<long>(timeout.tv_usec) * 1000});
    deadline_ = limit == 0 ? UINT64_MAX : time + limit;
    if (limit != 0) call_.forbid_restart();
  }
  if (deadline_ == UINT64_MAX) return std::nullopt;
  return deadline_ - std::min(deadline_, time);
}

void SocketWait::until_ready(int error) {
  const std::optional<uint64_t> left = time_left();
  require(left != 0, error);
  std::vector<pollfd> files = {{socket_.descriptor.get(), event_, 0}};
  call_.wait(files, left);
}

bool SocketWait::for_more() {
  if (time_left() == 0) return false;
  std::vector<pollfd> files = {{socket_.descriptor.get(), POLLRDHUP, 0}};
  call_.wait(files, socket_tick);
  // What came before the end is worth one more try.
  if (files[0].revents != 0) may_wait_ = false;
  return true;
}

SocketAddress load_destination(Call& call, OpenFile& socket, Address address, uint32_t size) {
  SocketAddress destination = load_address(call, address, size);
  Endpoint endpoint = Endpoint::of(destination.any).value_or(Endpoint{});
  // Linux takes a wildcard for this machine. The kernel gets the very address that is judged.
  if (endpoint.is_wildcard()) {
    endpoint.ip[15] = 1;
    if (endpoint.is_ipv4()) endpoint.ip[12] = 127;
    if (destination.any.sa_family == AF_INET) {
      destination = endpoint.address();
    } else {
      std::memcpy(&destination.ipv6.sin6_addr, endpoint.ip.data(), endpoint.ip.size());
    }
  }
  const std::vector<Endpoint>& peers = socket_state(socket).peers;
  if (std::find(peers.rbegin(), peers.rend(), endpoint) == peers.rend() &&
      !call.state().network.allows(call, endpoint, AddressUse::reach)) {
    refuse_address(call, "may not reach", endpoint.text());
  }
  return destination;
}

bool drop_refused_datagrams(Call& call, OpenFile& file) {
  if (file.type != FileType::datagram_socket || socket_state(file).serves) return true;
  const int fd = file.descriptor.get();
  for (int dropped = 0; dropped < max_drops_at_once; ++dropped) {
    // A peek would use up the error.
    pollfd polled = {fd, POLLIN, 0};
    if (::poll(&polled, 1, 0) <= 0) return false;
    if (polled.revents & POLLERR) return true;
    SocketAddress from = {};
    socklen_t size = sizeof from;
    if (::recvfrom(fd, nullptr, 0, MSG_PEEK | MSG_DONTWAIT, &from.any, &size) < 0) return false;
    const auto sender = Endpoint::of(from.any);
    if (!sender || call.state().network.policy.allows(*sender, AddressUse::reach)) return true;
    if (sender == peer_of(file)) return true;
    ::recv(fd, nullptr, 0, MSG_DONTWAIT);
    // Strangers choose their addresses, so they get one hint between them.
    call.state().hints.give("datagram", "The program was not given a datagram: --allow-net " +
                                            sender->text() + " allows its sender.");
  }
  return false;
}

bool is_shut_down(const OpenFile& socket) {
  pollfd polled = {socket.descriptor.get(), POLLRDHUP, 0};
  return ::poll(&polled, 1, 0) > 0 && (polled.revents & POLLRDHUP);
}

void linger_on_close(Call& call, OpenFile& file) {
  if (!file.socket || file.socket->linger == 0 || file.type != FileType::stream_socket) return;
  const uint64_t deadline =
      now(CLOCK_MONOTONIC) + static_cast<uint64_t>(file.socket->linger) * nanoseconds_per_second;
  try {
    int unsent = 0;
    while (::ioctl(file.descriptor.get(), SIOCOUTQ, &unsent) == 0 && unsent > 0 && peer_of(file) &&
           now(CLOCK_MONOTONIC) < deadline) {
      std::vector<pollfd> nothing;
      call.wait(nothing, socket_tick);
    }
  } catch (const Failure& failure) {
    // A signal ends the wait, and the socket is closed all the same.
    if (failure.trap != Trap::none) throw;
  }
}

}  // namespace ferry::wasi
