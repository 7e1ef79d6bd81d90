#include "tests/support/fake_clock.hpp"

#include <algorithm>

#include "common/base/assert.hpp"

// ThreadSanitizer's runtime defines these. Without it they are null.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
}

namespace ferry::test {
namespace {

/// A clock that read zero would make every default Time look recent.
constexpr Clock::duration first_reading = std::chrono::hours(100);

/// Orders the threads, so that a seed picks the same one in every run.
constexpr int adopted = -1;
thread_local int own_rank = adopted;

/// Hides a scope's locks, reads and writes from ThreadSanitizer.
class Unobserved {
 public:
  Unobserved() {
    if (AnnotateIgnoreSyncBegin == nullptr) return;
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  }
  ~Unobserved() {
    if (AnnotateIgnoreSyncBegin == nullptr) return;
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
};

void install(Simulation* clock) {
  FERRY_ASSERT(Simulation::installed == nullptr);
  Simulation::installed = clock;
}

}  // namespace

FakeClock::FakeClock(uint32_t seed) : ticks_(first_reading.count()), random_(seed) {
  own_rank = 0;
  install(this);
}

FakeClock::~FakeClock() { installed = nullptr; }

std::jthread FakeClock::spawn(std::function<void()> body) {
  count_running(1);
  return std::jthread([this, rank = ++last_rank_, body = std::move(body)] {
    own_rank = rank;
    take_turn([] { return true; }, Time::max());
    body();
    count_running(-1);
  });
}

void FakeClock::adopt(const std::function<void()>& start) {
  count_running(1);
  start();
}

void FakeClock::release(const std::function<void()>& join) {
  const auto set_releasing = [this](bool releasing) {
    const Unobserved unobserved;
    const std::lock_guard lock(mutex_);
    releasing_ = releasing;
    if (!waiters_.empty() && waiters_.front()->rank == adopted) wake(*waiters_.front());
  };
  set_releasing(true);
  join();
  set_releasing(false);
  count_running(-1);
}

void FakeClock::count_running(int more) {
  const Unobserved unobserved;
  const std::lock_guard lock(mutex_);
  running_ += more;
  wake_next();
}

void FakeClock::aside(const std::function<void()>& body) {
  count_running(-1);
  body();
  count_running(1);
}

void FakeClock::sleep(Clock::duration time) {
  take_turn([] { return false; }, now() + time);
}

void FakeClock::wait(const std::function<bool()>& ready, Time deadline) {
  // A caller that only looks may hold a lock that the other threads need.
  if (deadline > now() && !ready()) take_turn(ready, deadline);
}

void FakeClock::take_turn(const std::function<bool()>& ready, Time deadline) {
  const Unobserved unobserved;
  std::unique_lock lock(mutex_);
  if (releasing_ && own_rank == adopted) return;
  Waiter waiter{ready, deadline, own_rank};
  waiters_.insert(std::ranges::upper_bound(waiters_, own_rank, {}, &Waiter::rank), &waiter);
  --running_;
  wake_next();
  turn_.wait(lock, [&] { return waiter.woken; });
}

void FakeClock::wake_next() {
  while (running_ == 0 && !waiters_.empty()) {
    std::vector<Waiter*> due;
    Time earliest = Time::max();
    for (Waiter* waiter : waiters_) {
      if (waiter->deadline <= now() || waiter->ready()) due.push_back(waiter);
      earliest = std::min(earliest, waiter->deadline);
    }
    if (due.empty()) {
      // Only a thread that stands aside can end a wait that has no deadline.
      if (earliest == Time::max()) return;
      ticks_.store(earliest.time_since_epoch().count(), std::memory_order_relaxed);
      continue;
    }
    wake(*due[random_() % due.size()]);
  }
}

void FakeClock::wake(Waiter& waiter) {
  std::erase(waiters_, &waiter);
  waiter.woken = true;
  ++wake_ups_;
  ++running_;
  turn_.notify_all();
}

ManualClock::ManualClock() : ticks_(first_reading.count()) { install(this); }

ManualClock::~ManualClock() { installed = nullptr; }

void ManualClock::wait(const std::function<bool()>& ready, Time deadline) {
  while (!ready() && now() < deadline) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

}  // namespace ferry::test
