// Leaves to the device the calls that are about to end a program.
#pragma once

#include "common/ir/call_graph.hpp"

namespace ferry {

/// In a module that has a host, a call that can only lead to `unreachable` is an assertion's or an
/// exit's. On the server it is given this callee, which never returns: the device has to run it
/// anyway, and printf takes longer to compile than most kernels. So is a call that can only
/// lead to an exception that nothing catches.
inline constexpr uint32_t dead_end = UINT32_MAX;

/// Whether the module imports a function that is not OpenMP's.
bool has_host(const Module& module);

/// Gives every such call that callee.
void cut_dead_ends(ir::Function& function, const ir::CallGraph& calls);

}  // namespace ferry
