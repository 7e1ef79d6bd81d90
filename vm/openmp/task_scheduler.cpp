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
  dependences_.forget_from(0);
  at_ = {&implicit_};
}

void TaskScheduler::record_open_task(Task& record) {
  adopt(record, depth());
  record.undeferred = true;
  at_ = {&record};
}

uint32_t TaskScheduler::reserve_record(uint32_t size, bool final) {
  if (!team_.guest().has_room_to_nest(worker_)) return 0;
  if (at_.unrecorded != 0) {
    Task* parent = store_.take(0);
    if (parent == nullptr) return 0;
    record_open_task(*parent);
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

bool TaskScheduler::begin_group() {
  // Without a record, the task's descendants could not be told from its parent's.
  if (!may_queue() || has_record()) return true;
  Task* record = store_.take_for_group();
  if (record == nullptr) return team_.refuse("too many OpenMP task groups are open");
  record_open_task(*record);
  return true;
}

bool TaskScheduler::end_group() {
  Task* waiter = at_.recorded;
  return !has_record() || work_until(waiter, [waiter] { return !waiter->has_descendants(); });
}

bool TaskScheduler::await(uint32_t address, bool writes) {
  if (!has_record()) return true;
  if (at_.recorded->has_running_children()) {
    if (!dependences_.must_wait(depth(), address, writes)) return true;
    if (!wait_for_children()) return false;
  }
  dependences_.forget_from(depth());
  return true;
}

bool TaskScheduler::declare(uint32_t address, bool writes) {
  if (has_record()) dependences_.add(depth(), address, writes);
  return true;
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
    if (waiter == nullptr) return home_->steal_oldest(nullptr);
    if (Task* child = home_->take_oldest_child(*waiter)) return child;
    // The end of a group also waits for tasks whose parents have ended, and so look for nothing.
    return waiter->has_running_children() ? home_->steal_oldest(waiter)
                                          : home_->take_oldest_descendant(*waiter);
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
