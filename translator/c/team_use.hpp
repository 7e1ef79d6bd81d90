// Finds the parallel regions whose result may depend on the size of their team.
#pragma once

#include <map>

#include "translator/reach.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

/// For each element in `reach.callbacks` that can observe its team, one way in which it can.
std::map<uint64_t, FerryTeamUse> find_team_uses(const Module& module, const Reach& reach);

}  // namespace ferry
