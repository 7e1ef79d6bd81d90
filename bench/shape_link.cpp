// Simulates a slower link in front of a port on loopback. Each direction has the bandwidth and half
// the delay, a connection takes a round trip to open, and nothing is lost.
// usage: ferry-shape-link PORT ROUND_TRIP_MS MBIT_PER_S
#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <thread>

#include "bench/loopback.hpp"
#include "common/base/clock.hpp"

namespace ferry::bench {
namespace {

struct Shape {
  Clock::duration delay;
  double bytes_per_second;
};

/// Carries one direction until either end closes.
void carry(int from, int to, Shape shape, Time opens) {
  struct Packet {
    Time due;
    std::string bytes;
  };
  // What a router would queue before TCP holds the sender back.
  constexpr std::chrono::milliseconds backlog{10};
  const auto packet_size =
      static_cast<size_t>(std::clamp(shape.bytes_per_second / 1000, 1500.0, 65536.0));
  std::deque<Packet> flying;
  Time wire_free = opens;
  for (bool open = true; open || !flying.empty();) {
    const Time now = Clock::now();
    if (!flying.empty() && flying.front().due <= now) {
      const std::string& bytes = flying.front().bytes;
      if (::send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) break;
      flying.pop_front();
      continue;
    }
    const bool room = open && wire_free - backlog <= now;
    Time wake = flying.empty() ? now + std::chrono::milliseconds(500) : flying.front().due;
    if (open && !room) wake = std::min(wake, wire_free - backlog);
    const timespec timeout{0, std::min<long>((wake - now).count(), 500'000'000)};
    pollfd readable{room ? from : -1, POLLIN, 0};
    if (::ppoll(&readable, 1, &timeout, nullptr) <= 0) continue;

    std::array<char, 65536> buffer;
    const ssize_t count = ::read(from, buffer.data(), packet_size);
    open = count > 0;
    if (!open) continue;
    wire_free = std::max(wire_free, Clock::now()) +
                from_seconds(static_cast<double>(count) / shape.bytes_per_second);
    flying.push_back({wire_free + shape.delay, std::string(buffer.data(), count)});
  }
  ::shutdown(to, SHUT_RDWR);
}

}  // namespace
}  // namespace ferry::bench

int main(int count, char** arguments) {
  using namespace ferry;
  if (count != 4 || std::atof(arguments[3]) <= 0) {
    fmt::print(stderr, "usage: ferry-shape-link PORT ROUND_TRIP_MS MBIT_PER_S\n");
    return 2;
  }
  const auto port = static_cast<uint16_t>(std::atoi(arguments[1]));
  const bench::Shape shape{from_seconds(std::atof(arguments[2]) / 2000),
                           std::atof(arguments[3]) * 1e6 / 8};
  ::prctl(PR_SET_TIMERSLACK, 1);
  const bench::Listener listener;
  fmt::print("listening on 127.0.0.1:{}\n", listener.port);
  std::fflush(stdout);
  for (;;) {
    std::thread([shape, device = listener.accept(), server = bench::connect_to(port)] {
      const Time opens = Clock::now() + 2 * shape.delay;
      const std::jthread down(bench::carry, server.get(), device.get(), shape, opens);
      bench::carry(device.get(), server.get(), shape, opens);
    }).detach();
  }
}
