#include "tests/end_to_end/relay.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "common/base/channel.hpp"
#include "common/protocol/dialer.hpp"

namespace ferry::test {
namespace {

void write_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    pollfd writable{socket, POLLOUT, 0};
    if (::poll(&writable, 1, 60'000) == 0) fail("nobody reads");
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) fail("the connection ended");
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::string framed(const wire::ToDevice& message) {
  const std::string body = message.SerializeAsString();
  const auto size = static_cast<uint32_t>(body.size());
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + body;
}

}  // namespace

Relay::Relay(const std::string& server, Mischief mischief)
    : server_(Address::parse(server)),
      mischief_(std::move(mischief)),
      thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          pollfd readable{listener_.socket.get(), POLLIN, 0};
          if (::poll(&readable, 1, 5) <= 0) continue;
          try {
            carry(listener_.accept(), stop);
          } catch (const Error&) {
            // Either side has hung up, or the link is cut.
          }
        }
      }) {}

void Relay::carry(const Descriptor& device, const std::stop_token& stop) {
  const std::atomic<bool> never = false;
  Channel server(dial(server_, std::chrono::minutes(1), never).socket);
  uint64_t budget = mischief_.budget();
  const auto pass = [&](int to, std::string_view bytes) {
    write_all(to, bytes.substr(0, budget));
    if (bytes.size() > budget) {
      ++cuts_;
      fail("cut");
    }
    budget -= bytes.size();
  };

  std::string buffer(1 << 16, '\0');
  while (!stop.stop_requested()) {
    if (wire::ToDevice message;
        server.receive(message, Clock::now() + std::chrono::milliseconds(5), {device.get()})) {
      if (mischief_.tamper) mischief_.tamper(message);
      pass(device.get(), framed(message));
      continue;
    }
    const ssize_t count = ::recv(device.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return;
    const std::string_view bytes(buffer.data(), count);
    if (mischief_.overhear) mischief_.overhear(bytes);
    pass(server.socket(), bytes);
  }
}

}  // namespace ferry::test
