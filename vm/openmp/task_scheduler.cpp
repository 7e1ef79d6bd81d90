// The life of a queued task, and which one a free worker takes: the second half of each policy.
#include "vm/openmp/task_scheduler.hpp"

#include <algorithm>
#include <utility>

#include "vm/openmp/worker.hpp"

namespace ferry::omp {
namespace {

constexpr const char* unbalanced = "the OpenMP task imports were called out of order";

}  // namespace

void TaskScheduler::open_implicit_task() {
  store_.reset();
  implicit_.pending.store(Task::reference, std::memory_order_relaxed);
  implicit_.queued_children = {};
  implicit_.queued_child_count.store(0, std::memory_order_relaxed);
  home_ = team_.policy() == TaskPolicy::breadth_first ? &team_.shared().pool : &queue_;
  reserved_ = nullptr;
  at_ = {&implicit_};
}

uint32_t TaskScheduler::reserve_record(uint32_t size, bool final) {
  if (!team_.guest().has_room_to_nest(worker_)) return 0;
  if (at_.unrecorded != 0) {
    Task* parent = store_.take(0);
    if (parent == nullptr) return 0;
    adopt(*parent, depth());
    parent->undeferred = true;
    at_ = {parent};
  }
  Task* task = store_.take(std::max<uint32_t>(size, 1));
  if (task == nullptr) return 0;
  task->final = final;
  task->next = std::exchange(reserved_, task);
  return task->data;
}

bool TaskScheduler::spawn(uint32_t entry, uint32_t data) {
  Task* task = take_reserved(data);
  if (task == nullptr) return team_.refuse(unbalanced);
  task->entry = entry;
  task->settings = settings_.current();
  task->undeferred = false;
  home_->push(*task);
  return true;
}

bool TaskScheduler::begin(uint32_t data) {
  Task* task = take_reserved(data);
  if (task == nullptr) return team_.refuse(unbalanced);
  task->undeferred = true;
  at_ = {task, 0, task->final};
  settings_.open();
  return true;
}

Task* TaskScheduler::take_reserved(uint32_t data) {
  if (reserved_ == nullptr || reserved_->data != data || at_.recorded == nullptr) return nullptr;
  Task* task = std::exchange(reserved_, reserved_->next);
  adopt(*task, depth() + 1);
  return task;
}

void TaskScheduler::adopt(Task& task, uint32_t depth) {
  task.set_parent(*at_.recorded);
  task.depth = depth;
  task.pending.store(Task::reference, std::memory_order_relaxed);
  task.parent->pending.fetch_add(Task::child + Task::reference, std::memory_order_relaxed);
}

bool TaskScheduler::end_recorded() {
  Task* task = at_.recorded;
  // Outside any team, a reset may have forgotten the task that now ends.
  if (task == nullptr) return true;
  if (!task->undeferred) return team_.refuse(unbalanced);
  at_ = {task->parent, task->depth - task->parent->depth - 1};
  finish(*task);
  return true;
}

bool TaskScheduler::wait_for_children() {
  Task* waiter = at_.recorded;
  return work_until(waiter, [waiter] { return !waiter->has_running_children(); });
}

bool TaskScheduler::barrier() {
  if (!work_until(nullptr, [this] { return !implicit_.has_descendants(); })) return false;
  Team::Shared& shared = team_.shared();
  const uint32_t passed = shared.barriers_passed.load(std::memory_order_relaxed);
  if (shared.arrived.fetch_add(1, std::memory_order_acq_rel) + 1 == team_.size()) {
    shared.arrived.store(0, std::memory_order_relaxed);
    shared.barriers_passed.store(passed + 1, std::memory_order_release);
    return true;
  }
  return work_until(
      nullptr, [&] { return shared.barriers_passed.load(std::memory_order_acquire) != passed; });
}

template <typename Condition>
bool TaskScheduler::work_until(Task* waiter, Condition done) {
  bool idle = false;
  const auto set_idle = [&](bool now) {
    if (std::exchange(idle, now) == now || !counts_idlers()) return;
    team_.shared().idle_workers.fetch_add(now ? 1 : -1, std::memory_order_relaxed);
  };
  for (SpinWait spin_wait; !done();) {
    Task* task = find_task(waiter);
    set_idle(task == nullptr);
    if (task != nullptr) {
      if (!run(*task)) return false;
      spin_wait.reset();
    } else {
      if (team_.stopping(worker_)) return false;
      spin_wait.pause();
    }
  }
  set_idle(false);
  return true;
}

Task* TaskScheduler::find_task(Task* waiter) {
  if (team_.policy() == TaskPolicy::breadth_first) {
    Task* child = waiter != nullptr ? home_->take_oldest_child(*waiter) : nullptr;
    return child != nullptr ? child : home_->steal_oldest(waiter);
  }
  // The newest task of its own is the deepest. Another worker's oldest is likely the largest.
  if (Task* task = queue_.take_newest(waiter)) return task;
  random_ = random_ * 1664525 + 1013904223;
  const uint32_t size = team_.size();
  uint32_t victim = (random_ >> 16) * size >> 16;
  for (uint32_t tried = 0; tried < size; ++tried) {
    if (Task* task = team_.worker(victim).tasks().queue_.steal_oldest(waiter)) return task;
    if (++victim == size) victim = 0;
  }
  return nullptr;
}

bool TaskScheduler::run(Task& task) {
  const Position suspended = std::exchange(at_, {&task, 0, task.final});
  settings_.open(task.settings);
  const uint64_t data = task.data;
  if (!team_.guest().call(worker_, task.entry, Signature::one_address, {&data, 1})) return false;
  if (at_.recorded != &task || at_.unrecorded != 0) return team_.refuse(unbalanced);
  settings_.close();
  at_ = suspended;
  finish(task);
  return true;
}

void TaskScheduler::finish(Task& task) {
  Task* ended = &task;
  uint64_t release = Task::child + Task::reference;
  if (task.has_descendants()) {
    task.parent->pending.fetch_sub(Task::child, std::memory_order_acq_rel);
    release = Task::reference;
    if (task.pending.fetch_sub(release, std::memory_order_acq_rel) != release) return;
  }
  // An implicit task keeps its own reference, so the climb stops there at the latest.
  while (true) {
    Task* parent = ended->parent;
    store_.give_back(*ended);
    if (parent->pending.fetch_sub(release, std::memory_order_acq_rel) != release) return;
    ended = parent;
    release = Task::reference;
  }
}

}  // namespace ferry::omp
