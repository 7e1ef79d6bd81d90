// What the calls on sockets share. Each of them waits through Call::wait, never in the kernel.
#pragma once

#include <sys/socket.h>

#include "vm/wasi/buffers.hpp"
#include "vm/wasi/net/endpoint.hpp"

namespace ferry::wasi {

/// What the kernel does not keep for us.
struct SocketState {
  static constexpr size_t max_peers = 4096;

  /// Whether it is bound to an address that the guest may serve. It may then listen, or take
  /// datagrams from anyone.
  bool serves = false;
  /// A socket that the guest was given only fails with EPIPE.
  bool raises_sigpipe = false;
  /// The seconds of SO_LINGER, if positive. The kernel would wait where it cannot be stopped.
  int32_t linger = 0;
  /// The latest senders to a socket that serves. It may answer them.
  std::vector<Endpoint> peers;
};

SocketState& socket_state(OpenFile& socket);

/// The value of an option of SOL_SOCKET that is an int.
int socket_number(const OpenFile& socket, int option);

/// The waits of one call, which together last no longer than the socket's timeout.
class SocketWait {
 public:
  /// `event` is POLLIN or POLLOUT.
  SocketWait(Call& call, const OpenFile& socket, short event, bool dont_wait = false)
      : call_(call),
        socket_(socket),
        event_(event),
        may_wait_(!dont_wait && !(socket.flags & fd_flags::nonblocking)) {}

  bool may_wait() const { return may_wait_; }
  /// Waits until it is worth trying again. Fails with `error` if the call may wait no longer.
  void until_ready(int error = EAGAIN);
  /// Waits a moment, for more than what can be read already. False if no more can come in time.
  bool for_more();

 private:
  std::optional<uint64_t> time_left();

  Call& call_;
  const OpenFile& socket_;
  short event_;
  bool may_wait_;
  uint64_t deadline_ = 0;  ///< Zero until the first wait.
};

/// Reads the address to connect or send to. Fails with EACCES unless the guest may reach it.
SocketAddress load_destination(Call& call, OpenFile& socket, Address address, uint32_t size);

/// Drops datagrams from senders that the guest may not hear. False if none that it may hear is
/// next. For any other file, and for a socket with an error to report, it is true.
bool drop_refused_datagrams(Call& call, OpenFile& file);

/// Whether it has been shut down for reading. It is then readable even with nothing to read.
bool is_shut_down(const OpenFile& socket);

/// Whether a file that the kernel calls readable is so for the guest.
inline bool screen_datagrams(Call& call, OpenFile& file) {
  return drop_refused_datagrams(call, file) || is_shut_down(file);
}

/// Waits as SO_LINGER asks, for a socket that is being closed.
void linger_on_close(Call& call, OpenFile& file);

/// As read and write.
uint32_t read_socket(Call& call, OpenFile& socket, Buffers buffers);
uint32_t write_socket(Call& call, OpenFile& socket, Buffers buffers);

}  // namespace ferry::wasi
