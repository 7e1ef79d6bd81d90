// Finds the parallel regions whose result may depend on the size of their team.
#pragma once

#include <map>

#include "server/translate/native_abi.h"
#include "server/translate/reach.hpp"

namespace ferry {

/// For each element in `reach.callbacks` that can observe its team, one way in which it can.
std::map<uint64_t, FerryTeamUse> find_team_uses(const Module& module, const Reach& reach);

}  // namespace ferry
