// Runs a function on a thread of its own when a deadline passes.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace ferry::api {

class Watchdog {
 public:
  explicit Watchdog(std::function<void()> on_expiry);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Each deadline must be later than the one before.
  void arm(std::chrono::nanoseconds time);
  /// Whether the deadline passed. The function is not running when this returns.
  bool disarm();

 private:
  void watch();

  std::function<void()> on_expiry_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  bool idle_ = false;  ///< The thread sleeps with no deadline.
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace ferry::api
