// Finds what need not run: phis that hold one value, nodes that nothing needs, and ways to a trap.

#include <algorithm>
#include <numeric>

#include "common/ir/ir.hpp"

namespace ferry::ir {
namespace {

/// Each round looks through one more level of loops. Leftovers cost speed, never correctness.
constexpr int rounds = 8;

using Inputs = std::vector<std::vector<NodeId>>;

Inputs phi_inputs(const Function& function) {
  Inputs inputs(function.nodes.size());
  for (const Block& block : function.blocks) {
    for (const Edge& edge : block.edges) {
      const std::vector<NodeId>& phis = function.blocks[edge.target].phis;
      for (size_t i = 0; i < phis.size(); ++i) inputs[phis[i]].push_back(edge.arguments[i]);
    }
  }
  return inputs;
}

void bypass_trivial_phis(Function& function) {
  const Inputs inputs = phi_inputs(function);
  std::vector<NodeId> same(function.nodes.size());
  std::iota(same.begin(), same.end(), 0);
  const auto resolve = [&](NodeId id) {
    while (same[id] != id) id = same[id] = same[same[id]];
    return id;
  };
  const auto sole_input = [&](NodeId phi) {
    NodeId sole = phi;
    for (const NodeId input : inputs[phi]) {
      const NodeId value = resolve(input);
      if (value == phi || value == sole) continue;
      if (sole != phi) return phi;
      sole = value;
    }
    return sole;
  };
  bool changed = true;
  for (int round = 0; round < rounds && changed; ++round) {
    changed = false;
    for (const Block& block : function.blocks) {
      for (const NodeId phi : block.phis) {
        if (same[phi] != phi) continue;
        same[phi] = sole_input(phi);
        changed |= same[phi] != phi;
      }
    }
  }
  rename_uses(function, resolve);
}

std::vector<bool> find_needed(const Function& function) {
  const Inputs inputs = phi_inputs(function);
  std::vector<NodeId> pending;
  for (const Block& block : function.blocks) {
    pending.insert(pending.end(), block.operands.begin(), block.operands.end());
    for (const NodeId id : block.nodes) {
      const Node& node = function[id];
      if (!is_pure(function, node) && !node.is(Opcode::global_get)) pending.push_back(id);
    }
  }
  std::vector<bool> needed(function.nodes.size());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (needed[id]) continue;
    needed[id] = true;
    const auto& uses = function[id].kind == Kind::phi ? inputs[id] : function[id].operands;
    pending.insert(pending.end(), uses.begin(), uses.end());
  }
  return needed;
}

}  // namespace

bool is_effect(const Node& node) {
  return node.has(OpcodeFlags::effect | OpcodeFlags::control) || node.kind == Kind::caught;
}

bool is_pure(const Function& function, const Node& node) {
  if (node.is(Opcode::i32_div_u) || node.is(Opcode::i64_div_u)) {
    return function.constant(node.operands[1]).value_or(0) != 0;
  }
  return node.kind == Kind::operation && !is_effect(node) && !node.has(OpcodeFlags::may_trap);
}

std::vector<bool> find_dead_ends(const Function& function, bool may_be_caught) {
  const auto may_unwind = [&](const Block& block) {
    return block.exit == Exit::unwind ||
           std::ranges::any_of(block.nodes, [&](NodeId id) { return function[id].unwinds; });
  };
  std::vector<bool> dead(function.blocks.size());
  for (size_t id = dead.size(); id-- > 0;) {
    const Block& block = function.blocks[id];
    dead[id] = block.exit != Exit::leave && !(may_be_caught && may_unwind(block)) &&
               std::ranges::all_of(block.edges, [&](auto& edge) { return dead[edge.target]; });
  }
  return dead;
}

void remove_dead_code(Function& function) {
  bypass_trivial_phis(function);
  const std::vector<bool> needed = find_needed(function);
  for (Block& block : function.blocks) {
    for (Edge& edge : block.edges) {
      const std::vector<NodeId>& phis = function.blocks[edge.target].phis;
      std::vector<NodeId> kept;
      for (size_t i = 0; i < phis.size(); ++i) {
        if (needed[phis[i]]) kept.push_back(edge.arguments[i]);
      }
      edge.arguments = std::move(kept);
    }
  }
  for (Block& block : function.blocks) {
    std::erase_if(block.phis, [&](NodeId id) { return !needed[id]; });
    std::erase_if(block.nodes, [&](NodeId id) { return !needed[id]; });
  }
}

}  // namespace ferry::ir
