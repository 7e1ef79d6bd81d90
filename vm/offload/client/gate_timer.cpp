#include "vm/offload/client/gate_timer.hpp"

#include <system_error>

#include "common/base/background_thread.hpp"

namespace ferry {

void GateTimer::run_later(double seconds, std::function<void()> task) try {
  if (!thread_.joinable()) thread_ = background_thread([this] { run(); });
  // Tasks with the same delay share their wake-ups.
  const auto delay =
      std::chrono::duration_cast<Steady::duration>(std::chrono::duration<double>(seconds));
  const Steady::time_point latest = Steady::now() + delay * 3 / 2;
  const std::lock_guard lock(mutex_);
  const auto added = tasks_.emplace(latest - latest.time_since_epoch() % delay, std::move(task));
  if (added == tasks_.begin()) changed_.notify_one();
} catch (const std::system_error&) {
  // The next task tries again.
}

void GateTimer::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void GateTimer::run() {
  for (std::unique_lock lock(mutex_); !stopping_;) {
    if (tasks_.empty()) {
      changed_.wait(lock);
    } else if (const Steady::time_point due = tasks_.begin()->first; Steady::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      tasks_.extract(tasks_.begin()).mapped()();
    }
  }
}

}  // namespace ferry
