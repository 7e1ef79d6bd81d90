// Tasks that are ready to run, in the order of their creation.
#pragma once

#include <atomic>
#include <cstdint>

#include "vm/openmp/spin_wait.hpp"
#include "vm/openmp/task.hpp"

namespace ferry::omp {

/// All the children of a task must go to one queue.
///
/// A `waiter` is the task that the taking worker has suspended, or null at a barrier. OpenMP lets
/// the worker start only descendants of it. That also keeps the worker's stack no deeper than a
/// serial run's, and keeps it from blocking on a lock that a task beneath it holds.
class TaskQueue {
 public:
  uint32_t size() const { return size_.load(std::memory_order_relaxed); }
  /// High after a theft, and one less for each task that the owner has had to take back since.
  uint32_t demand() const { return demand_.load(std::memory_order_relaxed); }

  void push(Task& task);
  Task* take_newest(const Task* waiter);
  /// Gives up if another worker is using the queue.
  Task* steal_oldest(const Task* waiter);
  Task* take_oldest_child(Task& parent);
  /// Searches the whole queue.
  Task* take_oldest_descendant(const Task& ancestor);

  /// Forgets what a failed region left behind.
  void clear();

 private:
  Task* take_if_allowed(Task* task, const Task* waiter);

  // The owner reads the size for every task, so thieves that only look must not take its line.
  alignas(cache_line) std::atomic<uint32_t> size_ = 0;
  std::atomic<uint32_t> demand_ = 0;
  alignas(cache_line) SpinLock lock_;
  TaskList tasks_;
};

}  // namespace ferry::omp
