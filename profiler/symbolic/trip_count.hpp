// How many times a loop can go round.
#pragma once

#include "profiler/symbolic/arithmetic.hpp"

namespace ferry::profiler {

/// A counter for the iterations of a loop that goes on only while `test` holds, or nothing if that
/// gives no limit. In `test` the atom `probe` stands for the counter. `entry` holds at the start.
std::optional<Polynomial> limited_counter(Solver& solver, const Comparison<Polynomial>& test,
                                          AtomId probe, Premises entry);

}  // namespace ferry::profiler
