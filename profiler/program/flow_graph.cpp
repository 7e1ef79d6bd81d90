#include "profiler/program/flow_graph.hpp"

#include <algorithm>
#include <bit>

#include "profiler/program/evolution.hpp"

namespace ferry::profiler {
namespace {

constexpr uint64_t steps_in_module = 4'000'000 * ir::node_cost;
constexpr uint64_t steps_in_function = 500'000 * ir::node_cost;
constexpr size_t max_conditions = 8;
constexpr uint64_t max_remainder = 63;
/// A phi that has more operands than this may list one twice.
constexpr size_t distinct_operands = 16;

}  // namespace

FlowGraph::FlowGraph(ir::Function function, Budget& budget)
    : ir::Function(std::move(function)),
      facts(blocks.size()),
      zero(add({.kind = ir::Kind::constant, .type = ValueType::i32})) {
  if (const ir::Block& end = blocks.back(); end.exit == ir::Exit::leave) {
    final_stack_pointer = end.operands.back();
    if (end.operands.size() > 1 && nodes[end.operands[0]].is_integer()) result = end.operands[0];
  }
  for (const ir::Loop& loop : find_loops(*this)) loops.push_back({loop});
  list_phi_operands();
  describe_loops(budget);
  find_guards(budget);
  mark_relevant_nodes();
}

bool FlowGraph::is_arithmetic(const Node& node) const {
  return node.kind == ir::Kind::operation && has_fixed_type(node.opcode) && node.is_integer() &&
         !node.is_access() && !is_effect(node) &&
         std::ranges::all_of(node.operands, [&](NodeId id) { return nodes[id].is_integer(); });
}

void FlowGraph::list_phi_operands() {
  for (BlockId id = 0; id < blocks.size(); ++id) {
    for (const ir::Edge& edge : blocks[id].edges) {
      for (size_t i = 0; i < edge.arguments.size(); ++i) {
        std::vector<NodeId>& known = nodes[blocks[edge.target].phis[i]].operands;
        const auto others = known.begin() + (edge.target <= id);
        if (known.size() > distinct_operands ||
            !std::count(others, known.end(), edge.arguments[i])) {
          known.push_back(edge.arguments[i]);
        }
      }
    }
  }
}

void FlowGraph::describe_loops(Budget& budget) {
  std::vector<Loop*> open{nullptr};
  auto next = loops.begin();
  for (BlockId id = 0; id < blocks.size(); ++id) {
    if (next != loops.end() && next->header == id) open.push_back(&*next++);
    facts[id].loop = open.back();
    (open.back() ? open.back()->operations : operations).count(*this, blocks[id]);
    while (open.back() && open.back()->last == id) open.pop_back();
  }
  // A variable's evolution depends on those of the inner loops.
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    if (loop == loops.rbegin() || !loop->contains(loop[-1].header)) {
      loop->recurrence = recurrence_of(*this, *loop);
    }
    for (const NodeId phi : blocks[loop->header].phis) {
      if (nodes[phi].is_integer()) evolutions[phi] = evolution_of(*this, phi, budget);
    }
  }
}

void FlowGraph::find_guards(Budget& budget) {
  const auto common = [&](const std::vector<uint32_t>& paths) {
    uint32_t shared = paths.empty() ? 0 : paths[0];
    for (uint32_t other : paths) {
      for (; shared != other; budget.spend()) {
        uint32_t& deeper = guards[shared].depth > guards[other].depth ? shared : other;
        deeper = guards[deeper].parent;
      }
    }
    return shared;
  };
  std::unordered_map<BlockId, std::vector<uint32_t>> ways_back;
  for (BlockId id = 0; id < blocks.size(); ++id) {
    const ir::Block& block = blocks[id];
    const uint32_t here = facts[id].guard =
        with_remainder_test(common(facts[id].entries), facts[id].entries);
    for (const ir::Edge& edge : block.edges) {
      uint32_t guard = here;
      if (block.exit == ir::Exit::branch) {
        guard = static_cast<uint32_t>(guards.size());
        guards.push_back(
            {{block.operands[0], &edge == &block.edges[0]}, here, guards[here].depth + 1});
      }
      (edge.target > id ? facts[edge.target].entries : ways_back[edge.target]).push_back(guard);
    }
  }
  for (Loop& loop : loops) {
    for (uint32_t at = common(ways_back[loop.header]);
         at != facts[loop.header].guard && loop.continuation.size() < max_conditions;
         at = guards[at].parent) {
      if (!guards[at].untested) loop.continuation.push_back(guards[at].condition);
    }
  }
}

/// What an unrolled loop leaves over is done by a second loop. LLVM enters that after a test that
/// `count & mask` is not zero, or with no test if the count was too small for the first loop.
uint32_t FlowGraph::with_remainder_test(uint32_t shared, const std::vector<uint32_t>& entries) {
  if (entries.size() != 2) return shared;
  for (const size_t tested : {0, 1}) {
    if (entries[tested] == shared) continue;
    auto [value, nonzero] = guards[entries[tested]].condition;
    for (int left = 2;
         left > 0 && (nodes[value].is(Opcode::i32_eqz) || nodes[value].is(Opcode::i64_eqz));
         --left) {
      value = nodes[value].operands[0];
      nonzero = !nonzero;
    }
    const Node& remainder = nodes[value];
    if (!nonzero || !(remainder.is(Opcode::i32_and) || remainder.is(Opcode::i64_and))) continue;
    const uint64_t mask = constant(remainder.operands[1]).value_or(0);
    // Its value must not rest on what holds on the tested way alone.
    if (mask == 0 || mask > max_remainder || !std::has_single_bit(mask + 1) ||
        guards[facts[remainder.block].guard].depth > guards[shared].depth) {
      continue;
    }
    guards.push_back({{value, true}, shared, guards[shared].depth + 1, entries[1 - tested]});
    return static_cast<uint32_t>(guards.size() - 1);
  }
  return shared;
}

/// Marks integers, and the integers that they are made from.
void FlowGraph::mark(std::vector<NodeId> pending, std::vector<bool>& marks) const {
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (marks[id] || !nodes[id].is_integer()) continue;
    marks[id] = true;
    pending.insert(pending.end(), nodes[id].operands.begin(), nodes[id].operands.end());
  }
}

void FlowGraph::mark_relevant_nodes() {
  std::vector<NodeId> addresses{result.value_or(zero), final_stack_pointer.value_or(zero)};
  std::vector<NodeId> others;
  for (const Node& node : nodes) {
    constexpr auto uses_addresses =
        OpcodeFlags::calls | OpcodeFlags::writes_range | OpcodeFlags::atomic;
    if (!node.is_access() && !node.has(uses_addresses)) continue;
    const auto stored = node.is_access() ? node.operands.begin() + 1 : node.operands.end();
    addresses.insert(addresses.end(), node.operands.begin(), stored);
    others.insert(others.end(), stored, node.operands.end());
  }
  for (const Guard& guard : std::span(guards).subspan(1)) others.push_back(guard.condition.value);
  needed.resize(nodes.size());
  mark(std::move(addresses), needed);
  std::vector<bool> addressing = needed;
  mark(std::move(others), needed);
  // How far such a loop goes may depend on the loops around it, or before it.
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    for (const NodeId phi : blocks[loop->header].phis) loop->addressing |= addressing[phi];
    if (!loop->addressing) continue;
    for (const Condition& test : loop->continuation) mark({test.value}, addressing);
  }
}

FlowGraphs::FlowGraphs(const Module& module, std::optional<uint32_t> stack_pointer_global,
                       ir::Throwers throwers)
    : module_(module),
      throwers_(std::move(throwers)),
      stack_pointer_global_(stack_pointer_global.value_or(ir::no_global)),
      budget_(steps_in_module) {}

const FlowGraph* FlowGraphs::of(uint32_t function) try {
  const auto [entry, is_new] = graphs_.try_emplace(function);
  if (is_new && !module_.functions[function].imported()) {
    Budget budget(budget_, steps_in_function);
    entry->second = std::make_unique<FlowGraph>(
        ir::build(module_, function, throwers_, stack_pointer_global_, budget), budget);
  }
  return entry->second.get();
} catch (const OverBudget&) {
  return nullptr;
}

}  // namespace ferry::profiler
