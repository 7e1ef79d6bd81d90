// Follows a loop variable's next value back to the variable itself.
#include "profiler/program/evolution.hpp"

#include <span>

namespace ferry::profiler {
namespace {

using Kind = Evolution::Kind;

/// Nodes visited for one variable. An unrolled loop can have a long chain of additions.
constexpr int max_visits = 128;

Evolution evolving(Kind kind) { return {kind, 0, {}, {}}; }

bool is_scaling(Opcode opcode) {
  switch (opcode) {
    case Opcode::i32_mul:
    case Opcode::i32_div_s:
    case Opcode::i32_div_u:
    case Opcode::i32_shl:
    case Opcode::i32_shr_s:
    case Opcode::i32_shr_u:
    case Opcode::i64_mul:
    case Opcode::i64_div_s:
    case Opcode::i64_div_u:
    case Opcode::i64_shl:
    case Opcode::i64_shr_s:
    case Opcode::i64_shr_u:
      return true;
    default:
      return false;
  }
}

class Tracer {
 public:
  Tracer(const FlowGraph& graph, NodeId carried, Budget& budget)
      : graph_(graph),
        carried_(carried),
        loop_(*graph.facts[graph.nodes[carried].block].loop),
        budget_(budget) {}

  /// What all of `values` have in common.
  Evolution trace_all(std::span<const NodeId> values) {
    Evolution common = trace(values[0]);
    for (const NodeId value : values.subspan(1)) {
      const Evolution other = trace(value);
      if (other == common) continue;
      const bool adds = common.kind <= Kind::drifts && other.kind <= Kind::drifts;
      common = evolving(adds ? Kind::drifts : Kind::replaced);
    }
    return common;
  }

 private:
  Evolution trace(NodeId id) {
    if (id == carried_) return evolving(Kind::steps);
    budget_.spend();
    const Node& node = graph_[id];
    if (loop_.follows(node) || ++visits_ > max_visits) return {};
    if (graph_.is_arithmetic(node)) return trace_operation(node);
    if (node.is(Opcode::select)) return trace_all(std::span(node.operands).first(2));
    if (node.kind != ir::Kind::phi || node.block == loop_.header) return {};
    if (!graph_.is_variable(id)) return trace_all(node.operands);
    const bool adds = graph_.evolutions.at(id).kind <= Kind::drifts &&
                      trace(node.operands[0]).kind <= Kind::drifts;
    return evolving(adds ? Kind::drifts : Kind::replaced);
  }

  Evolution trace_operation(const Node& node) {
    const bool adds = node.opcode == Opcode::i32_add || node.opcode == Opcode::i64_add;
    const bool subtracts = node.opcode == Opcode::i32_sub || node.opcode == Opcode::i64_sub;
    if (!adds && !subtracts) {
      const bool scales = is_scaling(node.opcode) && node.operands[0] == carried_ &&
                          graph_.nodes[node.operands[1]].kind == ir::Kind::constant;
      return evolving(scales ? Kind::scales : Kind::replaced);
    }
    const Evolution left = trace(node.operands[0]);
    if (left.kind <= Kind::drifts) return moved(left, node.operands[1], subtracts);
    return adds ? moved(trace(node.operands[1]), node.operands[0], false) : Evolution();
  }

  Evolution moved(Evolution evolution, NodeId by, bool subtracts) const {
    if (evolution.kind == Kind::scales) return {};
    if (evolution.kind != Kind::steps) return evolution;
    if (graph_.nodes[by].kind == ir::Kind::constant) {
      const auto amount = static_cast<uint64_t>(FlowGraph::number(graph_[by]));
      evolution.constant = static_cast<int64_t>(static_cast<uint64_t>(evolution.constant) +
                                                (subtracts ? 0 - amount : amount));
    } else if (loop_.follows(graph_[by])) {
      (subtracts ? evolution.subtracted : evolution.added).push_back(by);
    } else {
      return evolving(Kind::drifts);
    }
    return evolution;
  }

  const FlowGraph& graph_;
  NodeId carried_;
  const Loop& loop_;
  Budget& budget_;
  int visits_ = 0;
};

}  // namespace

Evolution evolution_of(const FlowGraph& graph, NodeId carried, Budget& budget) {
  return Tracer(graph, carried, budget)
      .trace_all(std::span(graph.nodes[carried].operands).subspan(1));
}

}  // namespace ferry::profiler
