#include "translator/unit_plan.hpp"

#include <algorithm>

namespace ferry {

std::vector<std::vector<uint32_t>> plan_units(const Module& module, const ir::CallGraph& calls,
                                              std::span<const uint32_t> wanted, size_t unit_bytes) {
  /// What a function costs a compiler however short it is, as bytes of bytecode.
  constexpr size_t function_overhead = 32;
  std::vector<bool> waiting(calls.size());
  for (const uint32_t function : wanted) waiting[function] = true;

  std::vector<std::vector<uint32_t>> units;
  size_t room = 0;
  const auto size_of = [&](uint32_t function) {
    return module.functions[function].body.size() + function_overhead;
  };
  const auto take = [&](uint32_t function) {
    waiting[function] = false;
    units.back().push_back(function);
    room -= std::min(room, size_of(function));
  };
  for (const uint32_t root : wanted) {
    if (!waiting[root]) continue;
    if (size_of(root) > room) {
      units.emplace_back();
      room = unit_bytes;
    }
    size_t next = units.back().size();
    for (take(root); next < units.back().size(); ++next) {
      for (const uint32_t callee : calls.callees(units.back()[next])) {
        if (waiting[callee] && size_of(callee) <= room) take(callee);
      }
    }
  }
  return units;
}

}  // namespace ferry
