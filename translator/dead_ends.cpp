#include "translator/dead_ends.hpp"

#include "common/wasm/openmp_types.hpp"

namespace ferry {

bool has_host(const Module& module) {
  for (uint32_t index = 0; index < module.imported_functions(); ++index) {
    if (!omp::import_of(module, index)) return true;
  }
  return false;
}

void cut_dead_ends(ir::Function& function, const ir::CallGraph& calls) {
  const std::vector<bool> dead = find_dead_ends(function, calls.may_be_caught(function.index));
  for (ir::BlockId id = 0; id < dead.size(); ++id) {
    for (const ir::NodeId node : function.blocks[id].nodes) {
      if (!dead[id] || !function[node].is_call()) continue;
      function.nodes[node] = {.opcode = Opcode::call, .block = id, .index = dead_end};
    }
  }
}

}  // namespace ferry
