// Finds the parallel regions whose result may depend on the size of their team.
#pragma once

#include <map>

#include "translator/reach.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

/// For each function in reach that would observe its team as the body of a region, one way in which
/// it would. Another call may start it as one, even if this call does not.
std::map<uint32_t, FerryTeamUse> find_team_uses(const Module& module, const ir::CallGraph& calls,
                                                const Reach& reach);

}  // namespace ferry
