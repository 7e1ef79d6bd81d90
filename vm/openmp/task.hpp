// The record of one OpenMP task, and the store that a worker takes records from.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>

#include "vm/openmp/spin_wait.hpp"
#include "vm/openmp/task_settings.hpp"

namespace ferry::omp {

struct Task;
class TaskStore;

struct TaskLinks {
  Task* older = nullptr;
  Task* newer = nullptr;
};

struct TaskList {
  Task* oldest = nullptr;
  Task* newest = nullptr;
};

/// A record lives until the task and all its descendants have ended, so `parent` can be followed
/// from any queued task, and a barrier need only watch the implicit tasks.
struct alignas(cache_line) Task {
  /// The units of `pending`: children that have not ended, and reasons to keep this record, which
  /// are the task's own run and its children's records.
  static constexpr uint64_t child = uint64_t{1} << 32;
  static constexpr uint64_t reference = 1;

  bool has_running_children() const { return pending.load(std::memory_order_acquire) >= child; }
  bool has_descendants() const { return pending.load(std::memory_order_acquire) != reference; }

  void set_parent(Task& task);
  /// Takes time logarithmic in the distance.
  bool descends_from(const Task& ancestor) const;

  std::atomic<uint64_t> pending = reference;
  Task* parent = nullptr;
  /// An ancestor 2^k - 1 records up, as in a skew-binary list. Null for an implicit task.
  const Task* shortcut = nullptr;
  uint32_t recorded_ancestors = 0;
  /// Zero for an implicit task. It also counts the ancestors that have no record.
  uint32_t depth = 0;
  uint32_t entry = 0;
  TaskSettings settings;
  bool final = false;
  /// Whether its creator runs it, between task_begin and task_end.
  bool undeferred = false;

  // Belong to the queue that the task, or its children, wait in.
  TaskLinks in_queue;
  TaskLinks among_siblings;
  TaskList queued_children;
  std::atomic<uint32_t> queued_child_count = 0;

  // A record keeps its block of guest memory when it is reused.
  TaskStore* store = nullptr;
  uint32_t data = 0;
  uint8_t size_class = 0;
  /// The next free record, or the next reserved one.
  Task* next = nullptr;
};

/// The guest memory for a team's task data. It is shared because one member often makes all tasks.
class TaskArena {
 public:
  /// Both are aligned to a cache line.
  void reset(uint32_t begin, uint32_t end);

  /// The address of `size` bytes, or zero if they are not left.
  uint32_t claim(uint64_t size);

 private:
  std::atomic<uint32_t> next_ = 0;
  uint32_t end_ = 0;
};

/// Records, with blocks of guest memory for the tasks' data. One worker takes; any may give back.
class TaskStore {
 public:
  explicit TaskStore(TaskArena& arena) : arena_(arena) {}

  /// Forgets every record and block.
  void reset();

  /// A record with a block of `size` bytes, or with none if that is zero. Null when used up.
  Task* take(uint32_t size);

  /// A record without a block, for a task that cannot do without. As many again are kept for these.
  Task* take_for_group();

  /// Called by the worker that owns this store, for a record of any store.
  void give_back(Task& task);

 private:
  static constexpr uint32_t smallest_block = 64;
  static constexpr uint32_t smallest_claim = 2048;
  static constexpr size_t max_records = 1 << 18;

  Task* create(uint8_t size_class);
  void keep(Task& task);

  TaskArena& arena_;
  std::deque<Task> records_;
  std::array<Task*, 32> free_{};
  // What is left of the latest claim.
  uint32_t next_block_ = 0;
  uint32_t end_ = 0;
  alignas(cache_line) std::atomic<Task*> returned_ = nullptr;
};

}  // namespace ferry::omp
