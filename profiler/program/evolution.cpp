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
        loop_begin_(graph.loops[graph.nodes[carried].number].begin),
        budget_(budget) {}

  /// What all of `values` have in common. With none, the variable stays as it is.
  Evolution trace_all(std::span<const NodeId> values) {
    if (values.empty()) return evolving(Kind::steps);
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
    if (id < loop_begin_ || ++visits_ > max_visits) return {};
    budget_.spend();
    const Node& node = graph_.nodes[id];
    switch (node.kind) {
      case Node::Kind::merge:
        return trace_all(node.inputs);
      case Node::Kind::select:
        return trace_all(std::span(node.inputs).first(2));
      case Node::Kind::operation:
        return trace_operation(node);
      case Node::Kind::carried: {
        if (node.number == graph_.nodes[carried_].number) return {};
        const bool adds = graph_.evolutions.at(id).kind <= Kind::drifts &&
                          trace(node.inputs[0]).kind <= Kind::drifts;
        return evolving(adds ? Kind::drifts : Kind::replaced);
      }
      default:
        return {};
    }
  }

  Evolution trace_operation(const Node& node) {
    const bool adds = node.opcode == Opcode::i32_add || node.opcode == Opcode::i64_add;
    const bool subtracts = node.opcode == Opcode::i32_sub || node.opcode == Opcode::i64_sub;
    if (!adds && !subtracts) {
      const bool scales = is_scaling(node.opcode) && node.inputs[0] == carried_ &&
                          graph_.nodes[node.inputs[1]].kind == Node::Kind::constant;
      return evolving(scales ? Kind::scales : Kind::replaced);
    }
    const Evolution left = trace(node.inputs[0]);
    if (left.kind <= Kind::drifts) return moved(left, node.inputs[1], subtracts);
    return adds ? moved(trace(node.inputs[1]), node.inputs[0], false) : Evolution();
  }

  Evolution moved(Evolution evolution, NodeId by, bool subtracts) const {
    if (evolution.kind == Kind::scales) return {};
    if (evolution.kind != Kind::steps) return evolution;
    if (graph_.nodes[by].kind == Node::Kind::constant) {
      const auto amount = static_cast<uint64_t>(graph_.nodes[by].number);
      evolution.constant = static_cast<int64_t>(static_cast<uint64_t>(evolution.constant) +
                                                (subtracts ? 0 - amount : amount));
    } else if (by < loop_begin_) {
      (subtracts ? evolution.subtracted : evolution.added).push_back(by);
    } else {
      return evolving(Kind::drifts);
    }
    return evolution;
  }

  const FlowGraph& graph_;
  NodeId carried_;
  NodeId loop_begin_;
  Budget& budget_;
  int visits_ = 0;
};

}  // namespace

Evolution evolution_of(const FlowGraph& graph, NodeId carried, Budget& budget) {
  return Tracer(graph, carried, budget)
      .trace_all(std::span(graph.nodes[carried].inputs).subspan(1));
}

}  // namespace ferry::profiler
