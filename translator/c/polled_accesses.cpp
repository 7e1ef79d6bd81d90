#include "translator/c/polled_accesses.hpp"

#include <algorithm>

namespace ferry::ir {
namespace {

/// For each block, the innermost of `loops` that has it, or null.
std::vector<const Loop*> innermost_loops(const Function& function, const std::vector<Loop>& loops) {
  std::vector<const Loop*> found(function.blocks.size());
  std::vector<const Loop*> open{nullptr};
  auto next = loops.begin();
  for (BlockId id = 0; id < found.size(); ++id) {
    if (next != loops.end() && next->header == id) open.push_back(&*next++);
    found[id] = open.back();
    while (open.back() != nullptr && open.back()->last == id) open.pop_back();
  }
  return found;
}

/// For each node, whether a branch depends on it, other than by way of a phi.
std::vector<bool> find_deciding(const Function& function) {
  std::vector<bool> deciding(function.nodes.size());
  for (size_t id = function.blocks.size(); id-- > 0;) {
    const Block& block = function.blocks[id];
    if (block.edges.size() > 1) deciding[block.operands[0]] = true;
    for (size_t i = block.nodes.size(); i-- > 0;) {
      if (!deciding[block.nodes[i]]) continue;
      for (const NodeId operand : function[block.nodes[i]].operands) deciding[operand] = true;
    }
  }
  return deciding;
}

bool only_reads(const Function& function, BlockId first, BlockId last) {
  for (BlockId block = first; block <= last; ++block) {
    for (const NodeId id : function.blocks[block].nodes) {
      if (function[id].has(OpcodeFlags::stores) || is_effect(function[id])) return false;
    }
  }
  return true;
}

/// Such a function may be inlined into a loop that waits.
bool is_getter(const Function& function, const std::vector<Loop>& loops) {
  return loops.empty() && only_reads(function, 0, static_cast<BlockId>(function.blocks.size() - 1));
}

}  // namespace

std::set<NodeId> find_polled_accesses(const Function& function, Disturbance disturbance) {
  const bool may_intervene = disturbance != Disturbance::none;
  const bool may_be_inlined_into_wait = disturbance == Disturbance::anything;
  const std::vector<Loop> loops = find_loops(function);
  std::vector<bool> waits(loops.size());
  for (size_t i = 0; i < loops.size(); ++i) {
    const bool is_innermost = i + 1 == loops.size() || !loops[i].contains(loops[i + 1].header);
    waits[i] = is_innermost && only_reads(function, loops[i].header, loops[i].last);
  }
  const std::vector<const Loop*> loop_of = innermost_loops(function, loops);
  const std::vector<bool> deciding = find_deciding(function);
  std::set<NodeId> polled;
  std::vector<bool> fixed(function.nodes.size());
  const bool all_loads_hear = may_be_inlined_into_wait && is_getter(function, loops);
  for (BlockId block = 0; block < function.blocks.size(); ++block) {
    const Loop* const loop = loop_of[block];
    if (loop == nullptr) {
      for (const NodeId id : function.blocks[block].nodes) {
        const Node& node = function[id];
        if (!may_be_inlined_into_wait || !node.has(OpcodeFlags::loads)) continue;
        if (all_loads_hear || function.constant(node.operands[0])) polled.insert(id);
      }
      continue;
    }
    const auto is_fixed = [&](NodeId id) {
      const Node& node = function[id];
      return node.kind == Kind::constant || node.kind == Kind::parameter ||
             !loop->contains(node.block) || fixed[id];
    };
    for (const NodeId id : function.blocks[block].nodes) {
      const Node& node = function[id];
      fixed[id] = node.kind == Kind::operation && std::ranges::all_of(node.operands, is_fixed);
      const bool hears = node.has(OpcodeFlags::loads) && fixed[id] &&
                         (waits[loop - loops.data()] || (may_intervene && deciding[id]));
      const bool tells =
          may_intervene && node.has(OpcodeFlags::stores) && function.constant(node.operands[0]);
      if (hears || tells) polled.insert(id);
    }
  }
  return polled;
}

}  // namespace ferry::ir
