#include "translator/dead_ends.hpp"

#include <algorithm>

#include "common/wasm/openmp_types.hpp"

namespace ferry {

bool has_host(const Module& module) {
  for (uint32_t index = 0; index < module.imported_functions(); ++index) {
    if (!omp::import_of(module, index)) return true;
  }
  return false;
}

void cut_dead_ends(ir::Function& function, const ir::CallGraph& calls) {
  const bool may_be_caught = calls.may_be_caught(function.index);
  const std::vector<bool> dead = find_dead_ends(function, may_be_caught);
  for (ir::BlockId id = 0; id < dead.size(); ++id) {
    const ir::Block& block = function.blocks[id];
    // What follows the last call that may throw can be a dead end, though its block is not.
    const bool ends_dead =
        dead[id] || block.exit == ir::Exit::unreachable ||
        (!block.edges.empty() &&
         std::ranges::all_of(block.edges, [&](const ir::Edge& edge) { return dead[edge.target]; }));
    for (size_t i = block.nodes.size(); ends_dead && i-- > 0;) {
      ir::Node& node = function.nodes[block.nodes[i]];
      if (node.unwinds && may_be_caught) break;
      if (node.is_call()) node = {.opcode = Opcode::call, .block = id, .index = dead_end};
    }
  }
}

}  // namespace ferry
