#include "translator/unit_plan.hpp"

#include <algorithm>

#include "common/wasm/instruction_reader.hpp"

namespace ferry {

Effort effort_for(const Module& module, uint32_t function) {
  size_t loops = 0;
  for (InstructionReader reader(module, function); !reader.at_end();) {
    loops += reader.next().opcode == Opcode::loop;
  }
  // At each of these limits a compiler takes five to twenty seconds on a server's core.
  const size_t bytes = module.functions[function].body.size();
  if (loops <= 128 && bytes <= 160 << 10) return Effort::full;
  return loops <= 512 && bytes <= 640 << 10 ? Effort::quick : Effort::none;
}

std::vector<std::vector<uint32_t>> plan_units(const Module& module, const ir::CallGraph& calls,
                                              std::span<const uint32_t> wanted, size_t unit_bytes) {
  /// What a function costs a compiler however short it is, as bytes of bytecode.
  constexpr size_t function_overhead = 32;
  std::vector<bool> waiting(calls.size());
  std::vector<size_t> sizes(calls.size());
  for (const uint32_t function : wanted) {
    waiting[function] = true;
    sizes[function] = module.functions[function].body.size() + function_overhead;
    if (effort_for(module, function) != Effort::full) sizes[function] = SIZE_MAX;
  }

  std::vector<std::vector<uint32_t>> units;
  size_t room = 0;
  const auto take = [&](uint32_t function) {
    waiting[function] = false;
    units.back().push_back(function);
    room -= std::min(room, sizes[function]);
  };
  for (const uint32_t root : wanted) {
    if (!waiting[root]) continue;
    if (sizes[root] > room) {
      units.emplace_back();
      room = unit_bytes;
    }
    size_t next = units.back().size();
    for (take(root); next < units.back().size(); ++next) {
      for (const uint32_t callee : calls.callees(units.back()[next])) {
        if (waiting[callee] && sizes[callee] <= room) take(callee);
      }
    }
  }
  return units;
}

}  // namespace ferry
