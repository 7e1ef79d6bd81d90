// Finds a function's loops by the edges that go back.
#include "common/ir/ir.hpp"

namespace ferry::ir {

std::vector<Loop> find_loops(const Function& function) {
  std::vector<std::optional<BlockId>> latches(function.blocks.size());
  for (BlockId id = 0; id < latches.size(); ++id) {
    for (const Edge& edge : function.blocks[id].edges) {
      if (edge.target <= id) latches[edge.target] = id;
    }
  }
  std::vector<Loop> loops;
  std::vector<size_t> open;
  for (BlockId id = 0; id < latches.size(); ++id) {
    if (latches[id]) {
      open.push_back(loops.size());
      loops.push_back({id, *latches[id], static_cast<uint32_t>(open.size())});
    }
    for (; !open.empty() && loops[open.back()].last <= id; open.pop_back()) {
      loops[open.back()].last = id;
    }
  }
  return loops;
}

}  // namespace ferry::ir
