// Recycles task records, so that creating a task touches nothing that other workers share.
#include "vm/openmp/task.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ferry::omp {

void Task::set_parent(Task& task) {
  parent = &task;
  recorded_ancestors = task.recorded_ancestors + 1;
  const Task* first = task.shortcut;
  const Task* second = first != nullptr ? first->shortcut : nullptr;
  const bool equally_long =
      second != nullptr && task.recorded_ancestors - first->recorded_ancestors ==
                               first->recorded_ancestors - second->recorded_ancestors;
  shortcut = equally_long ? second : &task;
}

bool Task::descends_from(const Task& ancestor) const {
  const uint32_t goal = ancestor.recorded_ancestors;
  const Task* task = this;
  while (task->parent != &ancestor && task->recorded_ancestors > goal) {
    task = task->shortcut->recorded_ancestors > goal ? task->shortcut : task->parent;
  }
  return task->parent == &ancestor;
}

void TaskArena::reset(uint32_t begin, uint32_t end) {
  next_.store(begin, std::memory_order_relaxed);
  end_ = end;
}

uint32_t TaskArena::claim(uint64_t size) {
  uint32_t address = next_.load(std::memory_order_relaxed);
  while (size <= end_ - address) {
    if (next_.compare_exchange_weak(address, static_cast<uint32_t>(address + size))) return address;
  }
  return 0;
}

void TaskStore::reset() {
  if (!records_.empty()) {
    records_.clear();
    free_.fill(nullptr);
    returned_.store(nullptr, std::memory_order_relaxed);
  }
  next_block_ = end_ = 0;
}

Task* TaskStore::take(uint32_t size) {
  const auto size_class =
      static_cast<uint8_t>(size == 0 ? 0 : 1 + std::bit_width((size - 1) / smallest_block));
  if (free_[size_class] == nullptr && returned_.load(std::memory_order_relaxed) != nullptr) {
    Task* task = returned_.exchange(nullptr, std::memory_order_acquire);
    while (task != nullptr) keep(*std::exchange(task, task->next));
  }
  Task* task = free_[size_class];
  if (task == nullptr) return records_.size() < max_records ? create(size_class) : nullptr;
  free_[size_class] = task->next;
  return task;
}

Task* TaskStore::take_for_group() {
  Task* task = take(0);
  return task == nullptr && records_.size() < 2 * max_records ? create(0) : task;
}

void TaskStore::give_back(Task& task) {
  if (task.store == this) return keep(task);
  std::atomic<Task*>& list = task.store->returned_;
  task.next = list.load(std::memory_order_relaxed);
  while (!list.compare_exchange_weak(task.next, &task, std::memory_order_release,
                                     std::memory_order_relaxed)) {
  }
}

Task* TaskStore::create(uint8_t size_class) {
  const uint64_t size = size_class == 0 ? 0 : uint64_t{smallest_block} << (size_class - 1);
  if (size > end_ - next_block_) {
    const uint64_t claimed = std::max<uint64_t>(size, smallest_claim);
    const uint32_t address = arena_.claim(claimed);
    if (address == 0) return nullptr;
    next_block_ = address;
    end_ = static_cast<uint32_t>(address + claimed);
  }
  Task& task = records_.emplace_back();
  task.store = this;
  task.size_class = size_class;
  task.data = next_block_;
  next_block_ += static_cast<uint32_t>(size);
  return &task;
}

void TaskStore::keep(Task& task) { task.next = std::exchange(free_[task.size_class], &task); }

}  // namespace ferry::omp
