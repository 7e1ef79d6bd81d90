// Clocks under a test's control. Each replaces ferry::Clock for as long as it lives.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "common/base/clock.hpp"

namespace ferry::test {

/// Runs threads one at a time, in an order that the seed fixes. A thread runs until it waits, and
/// time stands still meanwhile. When all threads wait, time jumps to the earliest deadline.
///
/// ThreadSanitizer does not see the turns that the threads take, so it reports any accesses that
/// only those turns put in order.
class FakeClock final : public Simulation {
 public:
  /// The calling thread takes part.
  explicit FakeClock(uint32_t seed);
  ~FakeClock() override;

  /// Starts a thread that takes part. Join it inside `aside`.
  std::jthread spawn(std::function<void()> body);
  /// `start` starts one thread of the code under test, which takes part from then on.
  void adopt(const std::function<void()>& start);
  /// `join` stops and joins that thread. Meanwhile time stands still, and its waits end at once.
  void release(const std::function<void()>& join);
  /// Lets the other threads go on while this one blocks in a way that the clock cannot see.
  void aside(const std::function<void()>& body);
  void sleep(Clock::duration time);
  /// How often a thread has been woken.
  uint64_t wake_ups() const { return wake_ups_; }

  Time now() override { return Time(Clock::duration(ticks_.load(std::memory_order_relaxed))); }
  void wait(const std::function<bool()>& ready, Time deadline) override;

 private:
  struct Waiter {
    const std::function<bool()>& ready;
    Time deadline;
    int rank;
    bool woken = false;
  };

  void count_running(int more);
  void take_turn(const std::function<bool()>& ready, Time deadline);
  void wake_next();
  void wake(Waiter& waiter);

  std::atomic<Clock::rep> ticks_;
  std::mutex mutex_;
  std::condition_variable turn_;
  std::mt19937 random_;
  int running_ = 1;
  std::atomic<int> last_rank_ = 0;
  std::atomic<uint64_t> wake_ups_ = 0;
  bool releasing_ = false;
  std::vector<Waiter*> waiters_;
};

/// Moves only when it is told to. Threads run freely, and their waits are real.
class ManualClock final : public Simulation {
 public:
  ManualClock();
  ~ManualClock() override;

  void advance(Clock::duration time) { ticks_ += time.count(); }

  Time now() override { return Time(Clock::duration(ticks_.load(std::memory_order_relaxed))); }
  void wait(const std::function<bool()>& ready, Time deadline) override;

 private:
  std::atomic<Clock::rep> ticks_;
};

}  // namespace ferry::test
