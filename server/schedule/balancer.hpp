// Moves waiting jobs from the most loaded processor to others.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "server/schedule/options.hpp"

namespace ferry::schedule {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// Of one job on one processor.
struct Cost {
  double seconds = never;
  /// The part of the processor that it takes up meanwhile.
  double demand = 1;
  /// How much of a CPU core it takes meanwhile to keep a GPU fed, and so of the GPU's driver.
  double feeding = 0;

  double load() const { return seconds * std::max(demand, feeding); }
};

struct Job {
  /// For each processor.
  std::span<const Cost> costs;
  size_t processor = 0;
};

/// A processor, as the balancer sees it.
struct Lane {
  /// The load that is left of its running jobs.
  double backlog = 0;
  Watts watts = {};
};

/// Starts from the jobs' processors. The most loaded processor offers the job that loses least by
/// going to one below the ideal load, and the move is kept if it improves the objective. That goes
/// on until half as many offers as there are jobs have been in vain.
void balance(std::span<Job> jobs, std::span<const Lane> lanes, Objective objective);

}  // namespace ferry::schedule
