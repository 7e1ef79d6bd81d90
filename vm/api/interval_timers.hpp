// The three timers of setitimer.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

namespace ferry::api {

/// Thread-safe. It starts a thread when a timer is first set.
class IntervalTimers {
 public:
  /// ITIMER_REAL, ITIMER_VIRTUAL and ITIMER_PROF.
  static constexpr uint32_t count = 3;

  /// In nanoseconds. A timer whose `left` is zero is off.
  struct Setting {
    uint64_t left = 0;
    uint64_t interval = 0;
  };

  /// `send` is given the signal of a timer that has run out.
  explicit IntervalTimers(std::function<void(int)> send) : send_(std::move(send)) {}
  IntervalTimers(const IntervalTimers&) = delete;
  IntervalTimers& operator=(const IntervalTimers&) = delete;
  ~IntervalTimers();

  /// Gives the old setting, and takes the new one unless that is null. Throws std::system_error.
  Setting exchange(uint32_t which, const Setting* setting);

  /// A handler of `signal` begins or ends. A periodic timer waits until its handler has been over
  /// for a moment, so that the program gets on however short the period is.
  void note_handler(int signal, bool begins);

 private:
  struct Timer {
    uint64_t due = 0;  ///< On its own clock, or zero.
    uint64_t interval = 0;
    uint32_t handlers = 0;
    uint64_t quiet_until = 0;  ///< On the monotonic clock.
  };

  void run();
  uint64_t advance(uint32_t which);

  const std::function<void(int)> send_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Timer, count> timers_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace ferry::api
