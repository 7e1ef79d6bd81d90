// memory.atomic.wait and notify among the threads of one call.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <span>

#include "server/runner/guest_thread.hpp"

namespace ferry {

/// Thread-safe. Addresses are aligned, and their pages are accessible.
class TeamWaits {
 public:
  /// The first three are the instruction's results.
  enum class End : uint8_t {
    notified,
    not_equal,
    timed_out,
    stopped,   ///< The thread must stop.
    hopeless,  ///< No thread of this call can end the wait, though the device might.
  };

  /// `team` has the threads that may be running, with `self` among them. A negative timeout is
  /// none.
  End wait(GuestThread& self, std::span<const std::optional<GuestThread>> team, const void* address,
           uint32_t size, uint64_t expected, int64_t nanoseconds);
  /// Wakes up to `count` waiters, the earliest first, and says how many.
  uint32_t notify(const void* address, uint32_t count);

 private:
  struct Waiter {
    const void* address = nullptr;
    bool notified = false;
    std::condition_variable wake = {};
  };

  std::mutex mutex_;
  std::list<Waiter> waiters_;
};

}  // namespace ferry
