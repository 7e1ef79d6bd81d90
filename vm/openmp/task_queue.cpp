// A locked list. The policies' cut-offs keep most tasks out of it, so it need not be lock-free.
#include "vm/openmp/task_queue.hpp"

#include <mutex>

namespace ferry::omp {
namespace {

/// Queueing this many tasks in vain costs some microseconds.
constexpr uint32_t demand_after_theft = 256;

void append(TaskList& list, TaskLinks Task::* links, Task& task) {
  task.*links = {list.newest, nullptr};
  (list.newest != nullptr ? (list.newest->*links).newer : list.oldest) = &task;
  list.newest = &task;
}

void remove(TaskList& list, TaskLinks Task::* links, Task& task) {
  const auto [older, newer] = task.*links;
  (older != nullptr ? (older->*links).newer : list.oldest) = newer;
  (newer != nullptr ? (newer->*links).older : list.newest) = older;
}

/// For a count that changes only under the lock, but is read without it.
void adjust(std::atomic<uint32_t>& count, int change) {
  count.store(count.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
}

}  // namespace

void TaskQueue::push(Task& task) {
  const std::lock_guard guard(lock_);
  append(tasks_, &Task::in_queue, task);
  append(task.parent->queued_children, &Task::among_siblings, task);
  adjust(size_, 1);
  adjust(task.parent->queued_child_count, 1);
}

Task* TaskQueue::take_newest(const Task* waiter) {
  if (size() == 0) return nullptr;
  const std::lock_guard guard(lock_);
  if (demand() != 0) adjust(demand_, -1);
  return take_if_allowed(tasks_.newest, waiter);
}

Task* TaskQueue::steal_oldest(const Task* waiter) {
  if (size() == 0) return nullptr;
  const std::unique_lock guard(lock_, std::try_to_lock);
  Task* task = guard ? take_if_allowed(tasks_.oldest, waiter) : nullptr;
  if (task != nullptr) demand_.store(demand_after_theft, std::memory_order_relaxed);
  return task;
}

Task* TaskQueue::take_oldest_child(Task& parent) {
  if (parent.queued_child_count.load(std::memory_order_relaxed) == 0) return nullptr;
  const std::lock_guard guard(lock_);
  return take_if_allowed(parent.queued_children.oldest, &parent);
}

Task* TaskQueue::take_oldest_descendant(const Task& ancestor) {
  if (size() == 0) return nullptr;
  const std::lock_guard guard(lock_);
  for (Task* task = tasks_.oldest; task != nullptr; task = task->in_queue.newer) {
    if (take_if_allowed(task, &ancestor) != nullptr) return task;
  }
  return nullptr;
}

void TaskQueue::clear() {
  if (size() == 0) return;
  tasks_ = {};
  size_.store(0, std::memory_order_relaxed);
}

Task* TaskQueue::take_if_allowed(Task* task, const Task* waiter) {
  if (task == nullptr || (waiter != nullptr && !task->descends_from(*waiter))) return nullptr;
  remove(tasks_, &Task::in_queue, *task);
  remove(task->parent->queued_children, &Task::among_siblings, *task);
  adjust(size_, -1);
  adjust(task->parent->queued_child_count, -1);
  return task;
}

}  // namespace ferry::omp
