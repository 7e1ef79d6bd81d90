// The clock by which offloading is timed.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace ferry {

using Time = std::chrono::steady_clock::time_point;

/// A test's stand-in for the passing of time. The clock and the waits of wait.hpp follow it.
class Simulation {
 public:
  virtual ~Simulation() = default;
  virtual Time now() = 0;
  /// Returns once `ready` is true or the deadline has come. Any thread may call `ready`.
  virtual void wait(const std::function<bool()>& ready, Time deadline) = 0;

  /// Null outside tests.
  static inline std::atomic<Simulation*> installed = nullptr;
};

struct Clock : std::chrono::steady_clock {
  static Time now() {
    Simulation* const simulation = Simulation::installed;
    return simulation != nullptr ? simulation->now() : steady_clock::now();
  }
};

inline double in_seconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}
inline double seconds_since(Time start) { return in_seconds(Clock::now() - start); }
inline Clock::duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace ferry
