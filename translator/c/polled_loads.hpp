// Finds the loads by which a thread waits for another, since bytecode does not say `volatile`.
#pragma once

#include <set>

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// Those at a fixed address in an innermost loop that stores nothing and has no effect. The guest's
/// compiler had a reason to leave them there, and a C compiler would read each only once.
std::set<NodeId> find_polled_loads(const Function& function);

}  // namespace ferry::ir
