// Runs a loop's body a few times on a machine of unlimited width, and sees how fast time passes.
#include "profiler/program/recurrence.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>

namespace ferry::profiler {
namespace {

constexpr uint32_t call_cycles = 40;
constexpr uint32_t multiplication_cycles = 4;

struct Delay {
  uint32_t cycles = 1;
  bool is_sum = false;
  bool divides_integers = false;
};

constexpr Delay delay_of(Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  const std::string_view text = mnemonic(opcode);
  const auto has = [&](std::string_view part) { return text.find(part) != text.npos; };
  const bool is_float = has("f32") || has("f64");
  if (about.access_size != 0) return {5};
  if (about.has(OpcodeFlags::divides)) return {14, false, !is_float};
  return {is_float || has(".mul") ? multiplication_cycles : 1, has(".add") || has(".sub")};
}

constexpr auto delays = [] {
  std::array<Delay, opcode_count> all;
  for (size_t i = 0; i < opcode_count; ++i) all[i] = delay_of(static_cast<Opcode>(i));
  return all;
}();

Delay delay_of(const ir::Function& function, const ir::Node& node) {
  if (node.is_call()) return {call_cycles};
  const Delay delay = delays[static_cast<size_t>(node.opcode)];
  // A compiler turns a division by a constant into a multiplication.
  const bool by_constant = delay.divides_integers && function.constant(node.operands.back());
  return by_constant ? Delay{multiplication_cycles} : delay;
}

/// By how many cycles each iteration delays the variable that it delays most.
uint32_t pace_of(const ir::Function& function, const ir::Loop& loop, bool sums_are_free) {
  std::unordered_map<ir::NodeId, uint64_t> ready;
  const auto run = [&] {
    std::unordered_map<ir::NodeId, uint64_t> next;
    for (ir::BlockId at = loop.header; at <= loop.last; ++at) {
      for (const ir::NodeId id : function.blocks[at].nodes) {
        const ir::Node& node = function[id];
        const Delay delay = delay_of(function, node);
        uint64_t start = node.kind == ir::Kind::result ? ready[id - 1] : 0;
        for (const ir::NodeId operand : node.operands) start = std::max(start, ready[operand]);
        const bool free = node.kind == ir::Kind::result || (sums_are_free && delay.is_sum);
        ready[id] = start + (free ? 0 : delay.cycles);
      }
      for (const ir::Edge& edge : function.blocks[at].edges) {
        for (size_t i = 0; loop.contains(edge.target) && i < edge.arguments.size(); ++i) {
          uint64_t& phi = (edge.target > at ? ready : next)[function.blocks[edge.target].phis[i]];
          phi = std::max(phi, ready[edge.arguments[i]]);
        }
      }
    }
    for (const auto& [phi, time] : next) ready[phi] = time;
    return next;
  };
  // Enough to get past what is not carried, and to go round a chain through two variables.
  for (int round = 0; round < 3; ++round) run();
  const auto before = run();
  run();
  uint64_t most = 0;
  for (const auto& [phi, time] : run()) most = std::max(most, time - before.at(phi));
  return static_cast<uint32_t>(most / 2);
}

/// Branches within the body can become selections unless it stores, and only one may leave it or
/// go round.
bool is_straight(const ir::Function& function, const ir::Loop& loop) {
  int exits = 0;
  bool forks = false;
  bool stores = false;
  const auto goes_on = [&](const ir::Edge& edge) {
    return loop.contains(edge.target) && edge.target != loop.header;
  };
  for (ir::BlockId at = loop.header; at <= loop.last; ++at) {
    const ir::Block& block = function.blocks[at];
    if (block.exit == ir::Exit::table) return false;
    const bool stays = std::ranges::all_of(block.edges, goes_on);
    forks |= block.exit == ir::Exit::branch && stays;
    exits += block.exit == ir::Exit::branch && !stays;
    for (const ir::NodeId id : block.nodes) {
      if (function[id].is_call() || delay_of(function, function[id]).divides_integers) return false;
      stores |= function[id].has(OpcodeFlags::stores);
    }
  }
  return exits <= 1 && !(forks && stores);
}

}  // namespace

Recurrence recurrence_of(const ir::Function& function, const ir::Loop& loop) {
  return {pace_of(function, loop, false),
          is_straight(function, loop) && pace_of(function, loop, true) == 0};
}

}  // namespace ferry::profiler
