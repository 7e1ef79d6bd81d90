// What a branch's condition says of the integers that it tests.
#pragma once

#include <vector>

#include "profiler/program/flow_graph.hpp"

namespace ferry::profiler {

enum class Relation : uint8_t { equal, unequal, less, at_most };

template <typename Operand>
struct Comparison {
  Relation relation = Relation::equal;
  bool wide = false;
  bool is_signed = false;
  Operand left{};
  Operand right{};
};

/// Each of them holds if `condition` does.
std::vector<Comparison<NodeId>> comparisons_in(const FlowGraph& graph, Condition condition);

/// For an i64 comparison or operator, its i32 twin; else `opcode`.
Opcode narrowed(Opcode opcode);

}  // namespace ferry::profiler
