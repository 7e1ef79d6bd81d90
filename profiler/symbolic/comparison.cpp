// Takes conditions apart.
#include "profiler/symbolic/comparison.hpp"

#include <optional>
#include <utility>

namespace ferry::profiler {
namespace {

constexpr int max_parts = 8;

std::optional<Comparison<NodeId>> as_comparison(const FlowGraph& graph, const Node& node,
                                                bool holds) {
  using enum Opcode;
  const Opcode opcode = narrowed(node.opcode);
  if (opcode < i32_eq || opcode > i32_ge_u) return std::nullopt;
  Comparison<NodeId> comparison{.wide = graph.nodes[node.operands[0]].is_wide(),
                                .left = node.operands[0],
                                .right = node.operands[1]};
  if (opcode == i32_eq || opcode == i32_ne) {
    comparison.relation = (opcode == i32_eq) == holds ? Relation::equal : Relation::unequal;
    return comparison;
  }
  // They come as lt, gt, le and ge, each signed and then unsigned.
  const int place = static_cast<int>(opcode) - static_cast<int>(i32_lt_s);
  comparison.is_signed = place % 2 == 0;
  comparison.relation = (place < 4) == holds ? Relation::less : Relation::at_most;
  if ((place / 2 % 2 == 1) == holds) std::swap(comparison.left, comparison.right);
  return comparison;
}

}  // namespace

Opcode narrowed(Opcode opcode) {
  using enum Opcode;
  const auto moved = [&](Opcode from, Opcode to) {
    return static_cast<Opcode>(static_cast<int>(opcode) - static_cast<int>(from) +
                               static_cast<int>(to));
  };
  if (opcode >= i64_eqz && opcode <= i64_ge_u) return moved(i64_eqz, i32_eqz);
  if (opcode >= i64_clz && opcode <= i64_rotr) return moved(i64_clz, i32_clz);
  return opcode;
}

std::vector<Comparison<NodeId>> comparisons_in(const FlowGraph& graph, Condition condition) {
  std::vector<Comparison<NodeId>> found;
  std::vector<Condition> pending{condition};
  for (int parts = 0; parts < max_parts && !pending.empty(); ++parts) {
    const auto [id, nonzero] = pending.back();
    pending.pop_back();
    const Node& node = graph.nodes[id];
    const Opcode opcode = narrowed(node.opcode);
    if (opcode == Opcode::i32_eqz) {
      pending.push_back({node.operands[0], !nonzero});
    } else if (const auto comparison = as_comparison(graph, node, nonzero)) {
      found.push_back(*comparison);
    } else {
      found.push_back(
          {nonzero ? Relation::unequal : Relation::equal, node.is_wide(), false, id, graph.zero});
      if (opcode != (nonzero ? Opcode::i32_and : Opcode::i32_or)) continue;
      for (const NodeId input : node.operands) pending.push_back({input, nonzero});
    }
  }
  return found;
}

}  // namespace ferry::profiler
