// Notices a call into a driver that does not return.
#pragma once

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>

namespace ferry::opencl {

class Watchdog {
  using Clock = std::chrono::steady_clock;

 public:
  /// Lives for as long as the driver is being called.
  class Guard {
   public:
    Guard(Watchdog& watchdog, Clock::duration limit) : watchdog_(watchdog) {
      const std::scoped_lock lock(watchdog_.mutex_);
      entry_ = watchdog_.deadlines_.insert(watchdog_.deadlines_.end(), Clock::now() + limit);
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      const std::scoped_lock lock(watchdog_.mutex_);
      watchdog_.deadlines_.erase(entry_);
    }

   private:
    Watchdog& watchdog_;
    std::list<Clock::time_point>::iterator entry_;
  };

  explicit Watchdog(Clock::duration patience) : patience_(patience) {}

  [[nodiscard]] Guard guard_request() { return {*this, patience_}; }
  [[nodiscard]] Guard guard_build() { return {*this, build_limit}; }

  bool overdue() const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(deadlines_, [now = Clock::now()](auto end) { return end < now; });
  }

 private:
  static constexpr std::chrono::minutes build_limit{2};

  Clock::duration patience_;
  mutable std::mutex mutex_;
  std::list<Clock::time_point> deadlines_;
};

}  // namespace ferry::opencl
