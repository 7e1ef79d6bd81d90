// Gathers a function's accesses into the objects of its context, and names its class.
#pragma once

#include "profiler/footprint/origins.hpp"
#include "profiler/footprint/survey.hpp"

namespace ferry::profiler {

/// Fills in `objects`, `complete` and `context_class`, from a finished survey of `function`.
void describe_context(FunctionProfile& function, const Survey& survey, Solver& solver,
                      const Program& program, Origins& origins);

}  // namespace ferry::profiler
