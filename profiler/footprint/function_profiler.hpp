// Describes functions one by one, within a budget for the whole module.
#pragma once

#include "profiler/footprint/effects.hpp"
#include "profiler/footprint/points_to.hpp"

namespace ferry::profiler {

struct Effort {
  uint64_t steps;
  size_t callee_nodes;
};
inline constexpr Effort candidate_effort{1'500'000, 20'000};
inline constexpr Effort other_effort{150'000, 1'500};

class FunctionProfiler {
 public:
  FunctionProfiler(Program& program, const Effects& effects);

  /// Fills in the context, the loops, the cost and the features. Leaves the function as it is if
  /// that takes too long even without its callees.
  void describe(FunctionProfile& function, Effort effort);

 private:
  bool try_to_describe(FunctionProfile& function, Effort effort);

  Program& program_;
  const Effects& effects_;
  Budget budget_;
  Budget callers_budget_;
  PointsTo points_to_;
};

}  // namespace ferry::profiler
