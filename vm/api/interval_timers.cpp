// The three timers of setitimer.
#include "vm/api/interval_timers.hpp"

#include <sys/resource.h>
#include <sys/time.h>

#include <algorithm>

#include "common/base/background_thread.hpp"
#include "vm/wasi/clock.hpp"

namespace ferry::api {
namespace {

constexpr int timer_signals[IntervalTimers::count] = {SIGALRM, SIGVTALRM, SIGPROF};

// All in nanoseconds.
/// What the program gets between two handlers of a periodic timer, and the shortest sleep.
constexpr uint64_t timer_gap = 100'000;
/// How often a timer of processor time, or one that a handler holds up, is looked at.
constexpr uint64_t timer_tick = 4'000'000;
constexpr uint64_t longest_timer_sleep = 3'600'000'000'000;
/// Over a century, and small enough for any sum.
constexpr uint64_t longest_timer = uint64_t{1} << 62;

uint64_t time_of_timer(uint32_t which) {
  if (which != ITIMER_VIRTUAL) {
    return wasi::now(which == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID);
  }
  rusage usage = {};
  ::getrusage(RUSAGE_SELF, &usage);
  return (uint64_t{1'000'000} * usage.ru_utime.tv_sec + usage.ru_utime.tv_usec) * 1000;
}

}  // namespace

IntervalTimers::~IntervalTimers() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

IntervalTimers::Setting IntervalTimers::exchange(uint32_t which, const Setting* setting) {
  const std::lock_guard lock(mutex_);
  Timer& timer = timers_[which];
  const uint64_t now = time_of_timer(which);
  const Setting old{timer.due == 0 ? 0 : std::max(timer.due, now + 1) - now, timer.interval};
  if (setting == nullptr) return old;
  const bool arms = setting->left != 0;
  if (arms && !thread_.joinable()) thread_ = background_thread([this] { run(); });
  timer.due = arms ? now + std::min(setting->left, longest_timer) : 0;
  timer.interval = arms ? std::min(setting->interval, longest_timer) : 0;
  if (arms) changed_.notify_one();
  return old;
}

void IntervalTimers::note_handler(int signal, bool begins) {
  const int* const found = std::ranges::find(timer_signals, signal);
  if (found == std::end(timer_signals)) return;
  const std::lock_guard lock(mutex_);
  Timer& timer = timers_[found - timer_signals];
  timer.handlers += begins ? 1 : -1;
  timer.quiet_until = wasi::now(CLOCK_MONOTONIC) + timer_gap;
}

void IntervalTimers::run() {
  for (std::unique_lock lock(mutex_); !closing_;) {
    uint64_t sleep = longest_timer_sleep;
    for (uint32_t which = 0; which < count; ++which) sleep = std::min(sleep, advance(which));
    changed_.wait_for(lock, std::chrono::nanoseconds(sleep));
  }
}

/// Sends the timer's signal if it is due, and says when to look again.
uint64_t IntervalTimers::advance(uint32_t which) {
  Timer& timer = timers_[which];
  const uint64_t now = timer.due == 0 ? 0 : time_of_timer(which);
  if (timer.due != 0 && timer.due <= now) {
    if (timer.interval != 0) {
      if (timer.handlers != 0) return std::clamp(timer.interval, timer_gap, timer_tick);
      if (wasi::now(CLOCK_MONOTONIC) < timer.quiet_until) return timer_gap;
    }
    send_(timer_signals[which]);
    timer.due = timer.interval == 0 ? 0 : now + timer.interval - (now - timer.due) % timer.interval;
  }
  if (timer.due == 0) return longest_timer_sleep;
  const uint64_t left = timer.due - now;
  // Processor time passes at most as many times faster as there are cores.
  if (which == ITIMER_REAL) return std::max(left, timer_gap);
  return std::max(left / std::max(std::thread::hardware_concurrency(), 1U), timer_tick);
}

}  // namespace ferry::api
