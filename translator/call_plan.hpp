// Chooses the units that the server must compile before it can run a call.
#pragma once

#include "translator/c/unit_writer.hpp"

namespace ferry {

/// The arguments of UnitWriter::write.
struct PlannedUnit {
  std::vector<uint32_t> functions = {};
  Effort most = Effort::full;
  std::map<uint32_t, FerryTeamUse> team_uses = {};
};

struct CallPlan {
  /// All the functions that the call needs.
  std::vector<uint32_t> reach = {};
  /// Of those that have no code yet.
  std::vector<PlannedUnit> units = {};
};

/// `compiled` is sorted. Throws Error as find_reach does.
CallPlan plan_call(const Module& module, const ir::CallGraph& calls,
                   std::span<const uint32_t> roots, std::span<const uint32_t> compiled = {});

}  // namespace ferry
