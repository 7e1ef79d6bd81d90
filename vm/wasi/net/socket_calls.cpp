// The calls that make sockets, give them addresses, and connect them.
#include "vm/wasi/binding.hpp"
#include "vm/wasi/net/socket.hpp"

namespace ferry::wasi {
namespace {

/// The guest's SOCK_STREAM and SOCK_DGRAM are WASI's types of file.
int host_socket_type(uint32_t type) {
  const bool is_stream = type == static_cast<uint32_t>(FileType::stream_socket);
  require(is_stream || type == static_cast<uint32_t>(FileType::datagram_socket), EPROTONOSUPPORT);
  return (is_stream ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC;
}

uint32_t add_socket(Call& call, Descriptor descriptor, uint32_t flags, bool raises_sigpipe = true,
                    int32_t linger = 0) {
  require(flags == 0 || flags == fd_flags::nonblocking, EINVAL);
  OpenFile file(std::move(descriptor));
  file.flags = static_cast<uint16_t>(flags);
  file.socket = std::make_shared<SocketState>();
  file.socket->raises_sigpipe = raises_sigpipe;
  file.socket->linger = linger;
  return call.state().files.add(std::move(file));
}

/// A socket reaches nothing until it is given an address, so anyone may have one.
void socket_open(Call& call, uint32_t domain, uint32_t type, uint32_t protocol, uint32_t flags,
                 Address result) {
  require(domain == family::ipv4 || domain == family::ipv6, EAFNOSUPPORT);
  require(protocol == 0 || protocol == IPPROTO_TCP || protocol == IPPROTO_UDP, EPROTONOSUPPORT);
  call.output(result, sizeof(uint32_t));
  Descriptor socket(checked(::socket(domain == family::ipv4 ? AF_INET : AF_INET6,
                                     host_socket_type(type), static_cast<int>(protocol))));
  call.store(result, add_socket(call, std::move(socket), flags));
}

void socket_pair(Call& call, uint32_t type, uint32_t flags, Address result) {
  std::array<uint32_t, 2> numbers = {};
  call.output(result, sizeof numbers);
  int ends[2];
  checked(::socketpair(AF_UNIX, host_socket_type(type), 0, ends));
  Descriptor second(ends[1]);
  numbers[0] = add_socket(call, Descriptor(ends[0]), flags);
  try {
    numbers[1] = add_socket(call, std::move(second), flags);
  } catch (const Failure&) {
    call.state().files.close(numbers[0]);
    throw;
  }
  call.store(result, numbers);
}

/// Port zero is always granted, since clients bind to it too. It serves only if a rule says so.
void socket_bind(Call& call, uint32_t fd, Address address, uint32_t size) {
  const auto socket = call.socket(fd, rights::accept);
  const SocketAddress local = load_address(call, address, size);
  const Endpoint endpoint = Endpoint::of(local.any).value_or(Endpoint{});
  const bool serves = call.state().network.allows(call, endpoint, AddressUse::serve);
  if (!serves && endpoint.port != 0) refuse_address(call, "may not serve", endpoint.text());
  checked(::bind(socket->descriptor.get(), &local.any, local.size()));
  socket_state(*socket).serves = serves;
}

SocketAddress own_address(const OpenFile& socket) {
  SocketAddress address = {};
  socklen_t size = sizeof address;
  checked(::getsockname(socket.descriptor.get(), &address.any, &size));
  return address;
}

void socket_listen(Call& call, uint32_t fd, int32_t backlog) {
  const auto socket = call.socket(fd, rights::accept);
  require(socket->type == FileType::stream_socket, ENOTSUP);
  if (!socket_state(*socket).serves && socket_number(*socket, SO_ACCEPTCONN) == 0) {
    // The kernel has chosen its port, or is about to. Unbound, it would listen on every address.
    std::optional<Endpoint> local = Endpoint::of(own_address(*socket).any);
    if (!local) throw Failure{EINVAL};
    local->port = 0;
    if (!call.state().network.policy.allows(*local, AddressUse::serve)) {
      refuse_address(call, "may not serve", local->text());
    }
  }
  checked(::listen(socket->descriptor.get(), backlog));
}

void socket_connect(Call& call, uint32_t fd, Address address, uint32_t size) {
  const auto socket = call.socket(fd, rights::write);
  // An address of no family takes a socket's peer away.
  const bool disconnects =
      size >= sizeof(uint16_t) && call.load<uint16_t>(address) == family::unspecified;
  socket_state(*socket);
  const SocketAddress peer =
      disconnects ? SocketAddress{} : load_destination(call, *socket, address, size);
  // Asked again, the kernel says how the attempt has ended.
  SocketWait wait(call, *socket, POLLOUT);
  for (int unfinished = 0; ::connect(socket->descriptor.get(), &peer.any, peer.size()) != 0;) {
    require(errno == EINPROGRESS || errno == EALREADY, errno);
    if (unfinished == 0) unfinished = errno;
    wait.until_ready(unfinished);
  }
}

void socket_accept(Call& call, uint32_t fd, uint32_t flags, Address address, Address size,
                   Address result) {
  const auto listener = call.socket(fd, rights::accept);
  require(flags == 0 || flags == fd_flags::nonblocking, EINVAL);
  require(listener->type == FileType::stream_socket, ENOTSUP);
  require(socket_number(*listener, SO_ACCEPTCONN) != 0, EINVAL);
  call.output(result, sizeof(uint32_t));
  for (SocketWait wait(call, *listener, POLLIN);; wait.until_ready()) {
    // A listener that the guest was given may be in blocking mode.
    pollfd polled = {listener->descriptor.get(), POLLIN, 0};
    if (::poll(&polled, 1, 0) <= 0) continue;
    SocketAddress peer = {};
    socklen_t peer_size = sizeof peer;
    Descriptor accepted(::accept4(polled.fd, &peer.any, &peer_size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!accepted) {
      require(errno == EAGAIN || errno == EINTR, errno);
      continue;
    }
    store_address(call, peer, address, size);
    const SocketState& state = socket_state(*listener);
    return call.store(
        result, add_socket(call, std::move(accepted), flags, state.raises_sigpipe, state.linger));
  }
}

void socket_address(Call& call, uint32_t fd, Address address, Address size) {
  const auto socket = call.socket(fd, 0);
  require(address != 0, EFAULT);
  store_address(call, own_address(*socket), address, size);
}

void socket_peer(Call& call, uint32_t fd, Address address, Address size) {
  SocketAddress peer = {};
  socklen_t peer_size = sizeof peer;
  checked(::getpeername(call.socket(fd, 0)->descriptor.get(), &peer.any, &peer_size));
  require(address != 0, EFAULT);
  store_address(call, peer, address, size);
}

void sock_accept(Call& call, uint32_t fd, uint32_t flags, Address result) {
  socket_accept(call, fd, flags, 0, 0, result);
}

}  // namespace

std::span<const Binding> socket_calls() {
  static constexpr Binding calls[] = {
      FERRY_WASI_BINDING(socket_open),    FERRY_WASI_BINDING(socket_pair),
      FERRY_WASI_BINDING(socket_bind),    FERRY_WASI_BINDING(socket_listen),
      FERRY_WASI_BINDING(socket_connect), FERRY_WASI_BINDING(socket_accept),
      FERRY_WASI_BINDING(socket_address), FERRY_WASI_BINDING(socket_peer),
  };
  return calls;
}

std::span<const Binding> standard_socket_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(sock_accept)};
  return calls;
}

}  // namespace ferry::wasi
