// Gathers a function's accesses into the objects of its context, and names its class.
#pragma once

#include "profiler/footprint/footprint_walker.hpp"
#include "profiler/footprint/points_to.hpp"

namespace ferry::profiler {

/// Fills in `objects`, `complete` and `context_class`, from a finished walker of `function`.
void describe_context(FunctionProfile& function, const FootprintWalker& walker, Solver& solver,
                      const Program& program, PointsTo& points_to);

}  // namespace ferry::profiler
