// Finds the accesses by which a loop hears from another thread or a signal handler, or tells it
// something, since bytecode does not say `volatile`.
#pragma once

#include <set>

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// What else may use the memory while a function runs.
enum class Disturbance : uint8_t {
  none,
  team,     ///< OpenMP's threads, which have their own ways to wait for one another.
  anything  ///< A signal handler, or a thread that the program has started.
};

/// The loads at a fixed address in an innermost loop that stores nothing and has no effect. The
/// guest's compiler had a reason to leave them there, and a C compiler would read each only once.
///
/// With any disturbance, then also in any loop: the loads at a fixed address on which a branch
/// depends, and the stores at a constant address. With `anything`, also outside loops, since the
/// function may be inlined into one: the loads at a constant address, or all if it only reads.
std::set<NodeId> find_polled_accesses(const Function& function, Disturbance disturbance);

}  // namespace ferry::ir
