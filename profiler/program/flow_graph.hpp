// A function's SSA form, with what the symbolic walk needs to know of it: the conditions that hold
// in each block, how each loop's variables change, and which values are worth computing.
#pragma once

#include <memory>
#include <unordered_map>

#include "profiler/program/operation_mix.hpp"
#include "profiler/program/recurrence.hpp"

namespace ferry::profiler {

using ir::BlockId;
using ir::Node;
using ir::NodeId;

struct Condition {
  NodeId value = 0;
  bool nonzero = true;
};

/// The conditions that hold at a point are a path in a tree of these, from a leaf to the root, 0.
struct Guard {
  Condition condition;
  uint32_t parent = 0;
  uint32_t depth = 0;
  /// If this is set, the condition is that a count's low bits are not zero, and it was tested on
  /// only one way here. It holds if the other way, which has this guard, implies it.
  std::optional<uint32_t> untested = {};
};

struct Loop : ir::Loop {
  OperationMix operations = {};  ///< Instructions in it, but not in its inner loops.
  Recurrence recurrence = {};    ///< Of an innermost loop.
  bool addressing = false;       ///< Whether one of its variables is.
  /// Some of what holds in every iteration that goes on to another, the latest first.
  std::vector<Condition> continuation = {};

  /// Whether the value is known before the loop begins.
  bool follows(const Node& node) const {
    return node.kind == ir::Kind::constant || node.kind == ir::Kind::parameter ||
           node.block < header;
  }
};

/// How a loop's variable changes from one iteration to the next.
struct Evolution {
  enum class Kind : uint8_t {
    steps,     ///< By `constant`, plus `added`, minus `subtracted`; all known before the loop.
    drifts,    ///< By additions, so that a pointer stays in its object.
    scales,    ///< It is multiplied, divided or shifted by a constant.
    replaced,  ///< In any other way.
  };
  Kind kind = Kind::replaced;
  int64_t constant = 0;
  std::vector<NodeId> added;
  std::vector<NodeId> subtracted;
  bool operator==(const Evolution&) const = default;
};

/// The stack pointer is a value, as ir::build describes. A phi lists the values that it can have as
/// its operands. For a loop's variable, the first is its value on entry and the others are later.
struct FlowGraph : ir::Function {
  FlowGraph(ir::Function function, Budget& budget);

  /// Whether it is an operator from integers to an integer, which needs nothing else.
  bool is_arithmetic(const Node& node) const;
  bool is_variable(NodeId id) const { return evolutions.contains(id); }
  /// An integer constant, with its sign.
  static int64_t number(const Node& node) {
    return node.is_wide() ? node.constant.as<int64_t>() : node.constant.as<int32_t>();
  }

  struct BlockFacts {
    uint32_t guard = 0;
    std::vector<uint32_t> entries;  ///< The guards of the edges that come from earlier blocks.
    const Loop* loop = nullptr;     ///< The innermost one around it.
  };
  std::vector<BlockFacts> facts;
  std::vector<Guard> guards{Guard()};
  std::vector<Loop> loops;
  std::unordered_map<NodeId, Evolution> evolutions;  ///< Of each loop's integer variables.
  std::vector<bool> needed;  ///< Whether an access, a call, a branch or the result depends on it.
  OperationMix operations;   ///< Instructions outside all loops.
  NodeId zero;
  std::optional<NodeId> result;  ///< The first, if it is an integer.
  /// The stack pointer on return. Nothing if the function never returns.
  std::optional<NodeId> final_stack_pointer;

 private:
  void list_phi_operands();
  void find_guards(Budget& budget);
  uint32_t with_remainder_test(uint32_t shared, const std::vector<uint32_t>& entries);
  void describe_loops(Budget& budget);
  void mark_relevant_nodes();
  void mark(std::vector<NodeId> pending, std::vector<bool>& marks) const;
};

/// Builds each function's graph when it is first asked for, within one budget for the module.
class FlowGraphs {
 public:
  FlowGraphs(const Module& module, std::optional<uint32_t> stack_pointer_global,
             ir::Throwers throwers = ir::Throwers::all());

  /// Null for an import, and for a function that is over the limits.
  const FlowGraph* of(uint32_t function);

 private:
  const Module& module_;
  ir::Throwers throwers_;
  uint32_t stack_pointer_global_;
  Budget budget_;
  std::unordered_map<uint32_t, std::unique_ptr<FlowGraph>> graphs_;
};

}  // namespace ferry::profiler
