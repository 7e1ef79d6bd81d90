// A function's integer data flow in SSA form, with its accesses, calls and loops in program order.
// Locals, the operand stack and the C stack pointer are gone: each use names the node that made it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "common/wasm/opcode.hpp"
#include "profiler/program/operation_mix.hpp"
#include "profiler/program/recurrence.hpp"

namespace ferry::profiler {

using NodeId = uint32_t;
/// Stands for every value that is not an integer.
inline constexpr NodeId untracked = 0;

struct Node {
  enum class Kind : uint8_t {
    unknown,
    constant,       ///< `number`, sign-extended.
    parameter,      ///< `number`.
    stack_pointer,  ///< On entry.
    operation,      ///< `opcode` on `inputs`, all of them integers.
    select,         ///< As the instruction's operands.
    merge,          ///< One of `inputs`, by the path taken.
    carried,        ///< A loop's variable: the first input on entry, then one of the others.
    load,           ///< `opcode` at the first input plus `number`.
    store,          ///< The same, of the second input.
    bulk,           ///< memory.copy, memory.fill or memory.init.
    grow,
    call,           ///< Of function `number`. Inputs: the arguments, then the stack pointer.
    call_indirect,  ///< Of type `number`; the table index comes last. Either is its first result.
    loop_begin,     ///< Of loop `number`. Its `carried` nodes follow.
    loop_end,
  };
  Kind kind = Kind::unknown;
  Opcode opcode = Opcode::nop;
  bool wide = false;        ///< Whether the value is an i64.
  bool needed = false;      ///< Whether an access, a call, a branch or the result depends on it.
  bool addressing = false;  ///< Whether an address, an argument or the result does.
  uint32_t guard = 0;
  int64_t number = 0;
  std::vector<NodeId> inputs;
};

struct Condition {
  NodeId value = untracked;
  bool nonzero = true;
};

/// The conditions that hold at a point are a path in a tree of these, from a leaf to the root, 0.
struct Guard {
  Condition condition;
  uint32_t parent = 0;
  uint32_t depth = 0;
};

struct Loop {
  NodeId begin = untracked;
  uint32_t depth = 1;
  OperationMix operations;  ///< Instructions in it, but not in its inner loops.
  Recurrence recurrence;    ///< Of an innermost loop.
  bool repeats = false;     ///< Whether anything branches back.
  bool addressing = false;  ///< Whether one of its variables is.
  /// Some of what holds in every iteration that goes on to another, the latest first.
  std::vector<Condition> continuation;
};

/// How a `carried` node changes from one iteration to the next.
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

struct FlowGraph {
  std::vector<Node> nodes;
  std::vector<Loop> loops;  ///< In the order in which they start.
  std::unordered_map<NodeId, Evolution> evolutions;
  std::vector<Guard> guards{Guard()};
  /// For a `merge` of just two paths, the guard of each.
  std::unordered_map<NodeId, std::array<uint32_t, 2>> path_guards;
  OperationMix operations;  ///< Instructions outside all loops.
  NodeId result = untracked;
  /// The stack pointer on return. Nothing if the function never returns.
  std::optional<NodeId> final_stack_pointer;
};

}  // namespace ferry::profiler
