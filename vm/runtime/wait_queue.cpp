// The threads that wait at addresses of a shared memory.
#include "vm/runtime/wait_queue.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace ferry {

void Parker::park(uint64_t nanoseconds) {
  constexpr uint64_t second = 1'000'000'000;
  // This system call takes its time in longs, whatever the width of the C library's time_t.
  const long timeout[] = {static_cast<long>(std::min<uint64_t>(nanoseconds / second, INT32_MAX)),
                          static_cast<long>(nanoseconds % second)};
  if (state_.exchange(parked) != woken) {
    ::syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, parked, timeout);
  }
  state_.exchange(awake);
}

void Parker::unpark() {
  if (state_.exchange(woken) == parked) ::syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

bool WaitQueue::enter(Waiter& waiter, uint32_t size, uint64_t expected) {
  const std::lock_guard lock(mutex_);
  const uint64_t found =
      size == sizeof(uint32_t)
          ? __atomic_load_n(static_cast<const uint32_t*>(waiter.address), __ATOMIC_SEQ_CST)
          : __atomic_load_n(static_cast<const uint64_t*>(waiter.address), __ATOMIC_SEQ_CST);
  if (found == expected) waiters_.push_back(&waiter);
  return found == expected;
}

bool WaitQueue::leave(Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  std::erase(waiters_, &waiter);
  return waiter.notified;
}

uint32_t WaitQueue::notify(const void* address, uint32_t count) {
  const std::lock_guard lock(mutex_);
  uint32_t woken = 0;
  for (Waiter* const waiter : waiters_) {
    if (woken == count) break;
    if (waiter->address != address || waiter->notified) continue;
    waiter->notified = true;
    waiter->parker->unpark();
    ++woken;
  }
  return woken;
}

}  // namespace ferry
