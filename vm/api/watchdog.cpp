// Runs a function on a thread of its own when a deadline passes.
#include "vm/api/watchdog.hpp"

#include <utility>

namespace ferry::api {

using Clock = std::chrono::steady_clock;

Watchdog::Watchdog(std::function<void()> on_expiry)
    : on_expiry_(std::move(on_expiry)), thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Watchdog::arm(std::chrono::nanoseconds time) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  deadline_ = now + std::min(time, Clock::time_point::max() - now);
  // A thread that sleeps until an old deadline wakes early enough, so short calls cost no wake-up.
  if (idle_) changed_.notify_one();
}

bool Watchdog::disarm() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(deadline_, std::nullopt);
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    idle_ = !deadline_;
    if (idle_) {
      changed_.wait(lock);
    } else if (const Clock::time_point deadline = *deadline_; Clock::now() < deadline) {
      changed_.wait_until(lock, deadline);
    } else {
      deadline_.reset();
      on_expiry_();
    }
  }
}

}  // namespace ferry::api
