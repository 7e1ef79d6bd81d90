// The calls that send and receive on sockets.
#include <csignal>

#include "vm/wasi/binding.hpp"
#include "vm/wasi/net/socket.hpp"
#include "vm/wasi/sigpipe.hpp"

namespace ferry::wasi {
namespace {

/// The guest's flags are Linux's but for these. The first two are WASI's.
namespace message_flags {
constexpr uint32_t peek = 1;
constexpr uint32_t wait_for_all = 2;
constexpr uint32_t out_of_band = 0x10;
}  // namespace message_flags

static_assert(MSG_DONTROUTE == 4 && MSG_TRUNC == 0x20 && MSG_DONTWAIT == 0x40 && MSG_EOR == 0x80 &&
              MSG_CONFIRM == 0x800 && MSG_NOSIGNAL == 0x4000 && MSG_MORE == 0x8000 &&
              MSG_CMSG_CLOEXEC == 0x40000000);

/// Linux ignores a flag that is meant for the other direction, and so does this.
int host_message_flags(uint32_t flags) {
  using namespace message_flags;
  constexpr uint32_t same = MSG_DONTROUTE | MSG_TRUNC | MSG_DONTWAIT | MSG_EOR | MSG_CONFIRM |
                            MSG_NOSIGNAL | MSG_MORE | MSG_CMSG_CLOEXEC;
  require((flags & ~(same | peek | wait_for_all | out_of_band)) == 0, ENOTSUP);
  return static_cast<int>(flags & same) | (flags & peek ? MSG_PEEK : 0) |
         (flags & wait_for_all ? MSG_WAITALL : 0) | (flags & out_of_band ? MSG_OOB : 0);
}

msghdr message_of(std::vector<iovec>& pieces, SocketAddress* address, socklen_t size) {
  msghdr message = {};
  message.msg_name = address;
  message.msg_namelen = size;
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  return message;
}

void raise_sigpipe(OpenFile& socket) {
  if (socket.type != FileType::stream_socket || !socket_state(socket).raises_sigpipe) return;
  if (!sigpipe_would_end_host()) ::raise(SIGPIPE);
}

/// Sends everything if it may wait, and reports an error only if nothing was sent.
uint32_t send_message(Call& call, OpenFile& socket, Buffers buffers, int flags,
                      SocketAddress* destination) {
  SocketWait wait(call, socket, POLLOUT, flags & MSG_DONTWAIT);
  try {
    for (;; wait.until_ready()) {
      std::vector<iovec> pieces = buffers.next();
      const msghdr message = message_of(pieces, destination, destination ? destination->size() : 0);
      const ssize_t sent =
          ::sendmsg(socket.descriptor.get(), &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
      require(sent >= 0 || errno == EAGAIN || errno == EINTR, errno);
      if (sent < 0) continue;
      buffers.advance(static_cast<size_t>(sent));
      if (buffers.done()) break;
    }
  } catch (const Failure& failure) {
    if (failure.code == EPIPE && buffers.transferred() == 0 && !(flags & MSG_NOSIGNAL)) {
      raise_sigpipe(socket);
    }
    buffers.fail_unless_begun(failure);
  }
  return buffers.transferred();
}

struct Received {
  uint32_t size = 0;
  int flags = 0;
  SocketAddress sender = {};
};

/// Waits for one datagram, or for some bytes of a stream.
Received receive_once(Call& call, OpenFile& socket, const Buffers& buffers, int flags,
                      SocketWait& wait) {
  for (std::vector<iovec> pieces = buffers.next();; wait.until_ready()) {
    if (drop_refused_datagrams(call, socket)) {
      SocketAddress sender = {};
      msghdr message = message_of(pieces, &sender, sizeof sender);
      const ssize_t size = ::recvmsg(socket.descriptor.get(), &message, flags | MSG_DONTWAIT);
      if (size >= 0) return {static_cast<uint32_t>(size), message.msg_flags, sender};
      require((errno == EAGAIN || errno == EINTR) && !(flags & MSG_OOB), errno);
    }
    if (socket.type == FileType::datagram_socket && wait.may_wait() && is_shut_down(socket)) {
      return {};
    }
  }
}

Received receive_message(Call& call, OpenFile& socket, Buffers buffers, int flags) {
  const bool is_datagram = socket.type == FileType::datagram_socket;
  if (!is_datagram && buffers.done()) return {};
  SocketWait wait(call, socket, POLLIN, flags & MSG_DONTWAIT);
  Received received = receive_once(call, socket, buffers, flags, wait);
  if (is_datagram) {
    SocketState& state = socket_state(socket);
    const auto sender = Endpoint::of(received.sender.any);
    if (sender && state.serves) remember(state.peers, *sender, SocketState::max_peers);
    return received;
  }
  if (!(flags & MSG_WAITALL) || (flags & MSG_OOB) || received.size == 0) return received;
  try {
    if (flags & MSG_PEEK) {
      while (received.size < buffers.remaining() && wait.for_more()) {
        received = receive_once(call, socket, buffers, flags, wait);
      }
    } else {
      for (uint32_t size = received.size; size != 0;) {
        buffers.advance(size);
        received.size = buffers.transferred();
        size = buffers.done() ? 0 : receive_once(call, socket, buffers, flags, wait).size;
      }
    }
  } catch (const Failure& failure) {
    if (failure.trap != Trap::none) throw;
  }
  return received;
}

void socket_send(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
                 Address address, uint32_t address_size, Address result) {
  const auto socket = call.socket(fd, rights::write);
  // A stream goes to its peer, whatever address comes with the data.
  const bool is_addressed = address != 0 && socket->type == FileType::datagram_socket;
  SocketAddress destination = {};
  if (is_addressed) destination = load_destination(call, *socket, address, address_size);
  call.store(result,
             send_message(call, *socket, {call, list, count, Direction::out_of_guest},
                          host_message_flags(flags), is_addressed ? &destination : nullptr));
}

void socket_receive(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
                    Address address, Address address_size, Address size_result,
                    Address flags_result) {
  const auto socket = call.socket(fd, rights::read);
  const Received received = receive_message(
      call, *socket, {call, list, count, Direction::into_guest}, host_message_flags(flags));
  store_address(call, received.sender, address, address_size);
  call.store(size_result, received.size);
  call.store<uint32_t>(flags_result,
                       (received.flags & (MSG_TRUNC | MSG_EOR)) |
                           (received.flags & MSG_OOB ? message_flags::out_of_band : 0));
}

void sock_send(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
               Address result) {
  call.socket(fd, rights::write);
  require(flags == 0, EINVAL);
  socket_send(call, fd, list, count, 0, 0, 0, result);
}

void sock_recv(Call& call, uint32_t fd, Address list, uint32_t count, uint32_t flags,
               Address size_result, Address flags_result) {
  const auto socket = call.socket(fd, rights::read);
  require(flags <= (message_flags::peek | message_flags::wait_for_all), EINVAL);
  const Received received = receive_message(
      call, *socket, {call, list, count, Direction::into_guest}, host_message_flags(flags));
  call.store(size_result, received.size);
  call.store<uint16_t>(flags_result, (received.flags & MSG_TRUNC) != 0);
}

}  // namespace

uint32_t read_socket(Call& call, OpenFile& socket, Buffers buffers) {
  return buffers.done() ? 0 : receive_message(call, socket, std::move(buffers), 0).size;
}

uint32_t write_socket(Call& call, OpenFile& socket, Buffers buffers) {
  return send_message(call, socket, std::move(buffers), 0, nullptr);
}

std::span<const Binding> message_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(socket_send),
                                      FERRY_WASI_BINDING(socket_receive)};
  return calls;
}

std::span<const Binding> standard_message_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(sock_send), FERRY_WASI_BINDING(sock_recv)};
  return calls;
}

}  // namespace ferry::wasi
