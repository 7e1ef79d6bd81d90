#include "server/gateway/tls_relay.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace ferry {
namespace {

using namespace std::chrono_literals;

/// A side is read only when the other has taken all that came from it before.
pollfd interest(const Channel& side, const Channel& other) {
  return {side.socket(),
          static_cast<short>((other.flushed() ? POLLIN : 0) | (side.flushed() ? 0 : POLLOUT)), 0};
}

void carry(Channel& device, Channel worker) try {
  for (;;) {
    worker.send_bytes(device.take_bytes());
    pollfd watched[] = {interest(device, worker), interest(worker, device)};
    if (::poll(watched, 2, -1) < 0) continue;
    worker.move_bytes(watched[1].revents);
    device.send_bytes(worker.take_bytes());
    device.move_bytes(watched[0].revents);
  }
} catch (const std::exception&) {
  // One side has gone, or the link has corrupted a record. The other is told by the hanging up.
}

}  // namespace

void relay(Channel device, Channel worker) noexcept {
  carry(device, std::move(worker));
  hang_up_gently(device);
}

void hang_up_gently(Channel& channel) noexcept try {
  if (!channel.flush(Clock::now() + 10s)) return;
  ::shutdown(channel.socket(), SHUT_WR);
  for (const Time end = Clock::now() + 200ms; Clock::now() < end && channel.transfer(end);) {
    channel.take_bytes();
  }
} catch (const std::exception&) {
  // The other side has closed.
}

}  // namespace ferry
