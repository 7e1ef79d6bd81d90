// The threads that wait at addresses of a shared memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace ferry {

/// Lets one thread sleep until another wakes it. No wake is lost: one that comes early ends the
/// next sleep.
class Parker {
 public:
  /// Sleeps for at most so many nanoseconds, and may return early for no reason.
  void park(uint64_t nanoseconds);
  /// Safe on any thread and in a signal handler.
  void unpark();

 private:
  enum State : uint32_t { awake, parked, woken };
  std::atomic<uint32_t> state_ = awake;
};

/// Thread-safe.
class WaitQueue {
 public:
  struct Waiter {
    const void* address;
    Parker* parker;
    std::atomic<bool> notified = false;
  };

  /// Queues the waiter, unless the 4 or 8 bytes at its address differ from `expected`.
  bool enter(Waiter& waiter, uint32_t size, uint64_t expected);
  /// Must follow a successful `enter`. Says whether the waiter was notified.
  bool leave(Waiter& waiter);
  /// Wakes up to `count` waiters at `address`, the earliest first, and says how many.
  uint32_t notify(const void* address, uint32_t count);

 private:
  std::mutex mutex_;
  std::vector<Waiter*> waiters_;
};

}  // namespace ferry
