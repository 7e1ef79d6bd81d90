// Whether a new task is queued or run at once: the first half of each scheduling policy.
#pragma once

#include <cstdint>

#include "vm/openmp/runtime.hpp"

namespace ferry::omp {

/// What the creator of a task sees.
struct Backlog {
  uint32_t team_size = 0;
  uint32_t queued = 0;        ///< Tasks in the queue that the new one would join.
  uint32_t siblings = 0;      ///< Those of them that have the same parent.
  uint32_t demand = 0;        ///< See TaskQueue::demand.
  uint32_t idle_workers = 0;  ///< Counted under work-first only.
};

constexpr bool should_defer(TaskPolicy policy, const Backlog& backlog) {
  switch (policy) {
    case TaskPolicy::hybrid:
      // A parent queues all its children and goes on, unless tasks from higher in the tree are
      // still waiting: those are larger, and are what a thief would take. In a lopsided tree most
      // prove small, and so more are kept while thieves keep coming back.
      return backlog.queued < backlog.siblings + 4 + backlog.demand &&
             backlog.siblings < 32 * backlog.team_size;
    case TaskPolicy::work_first:
      // A suspended parent cannot move to another thread, so an idle worker gets the child instead.
      return backlog.queued < backlog.idle_workers;
    case TaskPolicy::breadth_first:
      return backlog.queued < 64 * backlog.team_size;
  }
  return false;
}

}  // namespace ferry::omp
