// Finds the accesses by which a loop hears from another thread or a signal handler, or tells it
// something, since bytecode does not say `volatile`.
#pragma once

#include <set>

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// The loads at a fixed address in an innermost loop that stores nothing and has no effect. The
/// guest's compiler had a reason to leave them there, and a C compiler would read each only once.
///
/// If other code `may_intervene`, then also in any loop: the loads at a fixed address on which a
/// branch depends, and the stores at a constant address. Outside loops, since the function may be
/// inlined into one: the loads at a constant address, and all of a function that only reads.
std::set<NodeId> find_polled_accesses(const Function& function, bool may_intervene);

}  // namespace ferry::ir
