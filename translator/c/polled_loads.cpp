#include "translator/c/polled_loads.hpp"

#include <algorithm>

namespace ferry::ir {

std::set<NodeId> find_polled_loads(const Function& function) {
  std::set<NodeId> polled;
  const std::vector<Loop> loops = find_loops(function);
  for (size_t i = 0; i < loops.size(); ++i) {
    const Loop& loop = loops[i];
    if (i + 1 < loops.size() && loop.contains(loops[i + 1].header)) continue;
    std::set<NodeId> fixed;
    std::vector<NodeId> loads;
    const auto is_fixed = [&](NodeId id) {
      const Node& node = function[id];
      return node.kind == Kind::constant || node.kind == Kind::parameter ||
             !loop.contains(node.block) || fixed.contains(id);
    };
    bool only_reads = true;
    for (BlockId block = loop.header; block <= loop.last; ++block) {
      for (const NodeId id : function.blocks[block].nodes) {
        const Node& node = function[id];
        only_reads = only_reads && !node.has(OpcodeFlags::stores) && !is_effect(node);
        if (node.kind != Kind::operation || !std::ranges::all_of(node.operands, is_fixed)) continue;
        fixed.insert(id);
        if (node.is_access()) loads.push_back(id);
      }
    }
    if (only_reads) polled.insert(loads.begin(), loads.end());
  }
  return polled;
}

}  // namespace ferry::ir
