// Divides what a call can reach, and what has no code yet, into units.
#include "translator/call_plan.hpp"

#include <algorithm>

#include "translator/c/team_use.hpp"
#include "translator/stream_code.hpp"
#include "translator/unit_plan.hpp"

namespace ferry {

CallPlan plan_call(const Module& module, const ir::CallGraph& calls,
                   std::span<const uint32_t> roots, std::span<const uint32_t> compiled) {
  const Reach reach = find_reach(module, calls, roots);
  const std::map<uint32_t, FerryTeamUse> team_uses = find_team_uses(module, calls, reach);
  const std::vector<bool> seldom = find_seldom_code(module, calls);
  CallPlan plan{reach.functions};
  for (const Effort most : {Effort::full, Effort::none}) {
    std::vector<uint32_t> wanted = reach.functions;
    std::erase_if(wanted, [&](uint32_t function) {
      return seldom[function] != (most == Effort::none) ||
             std::ranges::binary_search(compiled, function);
    });
    for (std::vector<uint32_t>& functions : plan_units(module, calls, wanted)) {
      PlannedUnit unit{std::move(functions), most};
      for (const uint32_t function : unit.functions) {
        const auto use = team_uses.find(function);
        if (use != team_uses.end()) unit.team_uses.insert(*use);
      }
      plan.units.push_back(std::move(unit));
    }
  }
  return plan;
}

}  // namespace ferry
