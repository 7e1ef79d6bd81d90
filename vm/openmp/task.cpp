// Recycles task records, so that creating a task touches nothing that other workers share.
#include "vm/openmp/task.hpp"

#include <bit>
#include <utility>

namespace ferry::omp {

void TaskStore::reset(uint32_t begin, uint32_t end) {
  if (!records_.empty()) {
    records_.clear();
    free_.fill(nullptr);
    returned_.store(nullptr, std::memory_order_relaxed);
  }
  next_block_ = begin;
  end_ = end;
}

Task* TaskStore::take(uint32_t size) {
  const auto size_class =
      static_cast<uint8_t>(size == 0 ? 0 : 1 + std::bit_width((size - 1) / smallest_block));
  if (free_[size_class] == nullptr && returned_.load(std::memory_order_relaxed) != nullptr) {
    Task* task = returned_.exchange(nullptr, std::memory_order_acquire);
    while (task != nullptr) keep(*std::exchange(task, task->next));
  }
  Task* task = free_[size_class];
  if (task == nullptr) return create(size_class);
  free_[size_class] = task->next;
  return task;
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
  if (size > end_ - next_block_ || records_.size() == max_records) return nullptr;
  Task& task = records_.emplace_back();
  task.store = this;
  task.size_class = size_class;
  task.data = next_block_;
  next_block_ += static_cast<uint32_t>(size);
  return &task;
}

void TaskStore::keep(Task& task) { task.next = std::exchange(free_[task.size_class], &task); }

}  // namespace ferry::omp
