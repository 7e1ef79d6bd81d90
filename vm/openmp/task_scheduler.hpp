// One worker's part in running tasks: creating them, finding them, and waiting for them.
//
// Every task is tied: it stays on the worker that starts it, above whatever that worker had
// suspended. A task that its creator runs at once costs a counter. It is given a record only if
// it queues a child.
#pragma once

#include <cstdint>

#include "vm/openmp/dependences.hpp"
#include "vm/openmp/task.hpp"
#include "vm/openmp/task_policy.hpp"
#include "vm/openmp/task_queue.hpp"
#include "vm/openmp/team.hpp"

namespace ferry::omp {

/// Functions that return a bool return false when the guest must be unwound.
class TaskScheduler {
 public:
  /// The tasks that a worker has open.
  struct Position {
    /// The innermost that has a record. Null in a team of one, which queues nothing.
    Task* recorded = nullptr;
    /// How many are open inside that.
    uint32_t unrecorded = 0;
    /// How many of the innermost are final.
    uint32_t final = 0;
  };

  TaskScheduler(Team& team, uint32_t worker)
      : team_(team), worker_(worker), random_(worker + 1), store_(team.shared().task_data) {}

  TaskQueue& queue() { return queue_; }
  SettingsStack& settings() { return settings_; }
  Position position() const { return at_; }
  void move_to(Position position) { at_ = position; }

  /// Opens the implicit task of a team of several.
  void open_implicit_task();
  bool in_implicit_task() const { return at_.recorded == &implicit_ && at_.unrecorded == 0; }

  /// The open task's depth in the tree, which no other task that this worker has open shares.
  uint32_t depth() const { return (at_.recorded ? at_.recorded->depth : 0) + at_.unrecorded; }

  // The task imports.
  uint32_t reserve(uint32_t size, uint32_t flags) {
    const bool final = (flags & final_task) != 0;
    if (may_queue() && (flags & undeferred_task) == 0 && should_defer(team_.policy(), backlog())) {
      if (const uint32_t data = reserve_record(size, final)) return data;
    }
    ++at_.unrecorded;
    settings_.open();
    if (final || at_.final != 0) ++at_.final;
    return 0;
  }
  bool spawn(uint32_t entry, uint32_t data);
  bool begin(uint32_t data);
  bool end() {
    settings_.close();
    if (at_.final != 0) --at_.final;
    if (at_.unrecorded == 0) return end_recorded();
    --at_.unrecorded;
    return true;
  }
  bool wait() { return !has_record() || wait_for_children(); }
  bool begin_group();
  bool end_group();
  bool await(uint32_t address, bool writes);
  bool declare(uint32_t address, bool writes);

  /// Runs the team's tasks until all have ended and every member is here.
  bool barrier();

 private:
  Backlog backlog() const {
    constexpr auto relaxed = std::memory_order_relaxed;
    return {team_.size(), home_->size(),
            at_.unrecorded == 0 ? at_.recorded->queued_child_count.load(relaxed) : 0,
            home_->demand(), counts_idlers() ? team_.shared().idle_workers.load(relaxed) : 0};
  }
  bool counts_idlers() const { return team_.policy() == TaskPolicy::work_first; }

  bool may_queue() const { return at_.recorded != nullptr && at_.final == 0; }
  bool has_record() const { return at_.recorded != nullptr && at_.unrecorded == 0; }

  void record_open_task(Task& record);
  uint32_t reserve_record(uint32_t size, bool final);
  Task* take_reserved(uint32_t data);
  void adopt(Task& task, uint32_t depth);
  bool end_recorded();
  bool wait_for_children();
  template <typename Condition>
  bool work_until(Task* waiter, Condition done);
  Task* find_task(Task* waiter);
  bool run(Task& task);
  void finish(Task& task);

  Team& team_;
  uint32_t worker_;
  uint32_t random_;
  Position at_;
  SettingsStack settings_;
  Dependences dependences_;
  TaskQueue* home_ = &queue_;  ///< Where this worker's new tasks go.
  Task* reserved_ = nullptr;
  Task implicit_;
  TaskStore store_;
  TaskQueue queue_;
};

}  // namespace ferry::omp
