// Waiting by polling: eagerly at first, then without keeping a core from other threads.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

namespace ferry::omp {

/// Keeps apart what different threads write. It is two lines because x86 fetches them in pairs.
inline constexpr size_t cache_line = 128;

class SpinWait {
 public:
  void pause() {
    if (round_ < spin_rounds) {
      for (unsigned i = 0; i < 4 + round_; ++i) relax();
      if (++round_ == spin_rounds) yields_until_ = Clock::now() + yield_time;
    } else if (!patient()) {
      std::this_thread::yield();
      if (Clock::now() > yields_until_) ++round_;
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  /// Whether the wait has lasted some hundreds of microseconds, so that sleeping costs little.
  bool patient() const { return round_ > spin_rounds; }

  void reset() { round_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr unsigned spin_rounds = 24;
  /// A number of yields would last the longer, the more other programs need the cores.
  static constexpr std::chrono::microseconds yield_time{500};

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    asm volatile("yield");
#endif
  }

  unsigned round_ = 0;
  Clock::time_point yields_until_;
};

/// For sections of a few instructions.
class SpinLock {
 public:
  bool try_lock() {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }
  void lock() {
    for (SpinWait spin_wait; !try_lock();) spin_wait.pause();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace ferry::omp
