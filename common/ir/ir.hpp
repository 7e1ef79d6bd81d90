// A function as a control-flow graph in static single assignment form, which the profiler analyses
// and the translator writes out.
//
// 1. Blocks are in the bytecode's order and all can be reached. An edge to the same or an earlier
//    block closes a loop. The block before that header jumps to it, and is the only way in.
// 2. Locals and the operand stack are gone. A node is defined before its uses, which it dominates.
// 3. Every node has an effect, may trap, or is used. A load whose value is unused stays.
// 4. Inside a try_table, a call that may throw ends its block with a branch on a `thrown` node, and
//    a throw with a jump. They lead to a block that tries each clause with a `caught` node.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "common/base/budget.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/opcode.hpp"

namespace ferry::ir {

using NodeId = uint32_t;
using BlockId = uint32_t;

enum class Kind : uint8_t {
  parameter,  ///< The function's parameter `index`.
  constant,   ///< `constant`. Like a parameter, it is in no block's lists.
  phi,        ///< Set by each edge into its block.
  /// `opcode` on `operands`, in the order pushed. select_typed appears as select, and ref_null as
  /// a constant. A call has no type of its own, and is followed by one `result` for each it has.
  /// A tail call appears as an ordinary one. `throw` and `throw_ref` only make an exception
  /// pending.
  operation,
  result,  ///< Of the call or the `caught` that precedes it.
  thrown,  ///< An i32 after a call's results: whether it has left an exception pending instead.
  /// An i32: whether the pending exception has the tag `index`, which may be `any_tag`. If so, it
  /// is pending no more, and the results that follow are its payload and then its exnref.
  caught,
};

inline constexpr uint32_t any_tag = UINT32_MAX;

/// `index`, `table`, `offset`, `position`, `lane` and `alignment` are those of the Instruction.
struct Node {
  Kind kind = Kind::operation;
  Opcode opcode = Opcode::nop;
  ValueType type = ValueType::none;
  uint8_t lane = 0;
  uint8_t alignment = 0;
  bool is_tail = false;  ///< Of a call: the function returns its results at once.
  bool unwinds = false;  ///< Of a call: if it throws, so does the function, at once.
  BlockId block = 0;
  uint32_t index = 0;
  uint32_t table = 0;
  uint32_t offset = 0;
  uint32_t position = 0;
  Value constant = {};
  std::vector<NodeId> operands = {};

  bool is(Opcode other) const { return kind == Kind::operation && opcode == other; }
  /// Whether it is an operation with any of these flags.
  bool has(OpcodeFlags flags) const { return kind == Kind::operation && info(opcode).has(flags); }
  bool is_wide() const { return type == ValueType::i64; }
  bool is_integer() const { return type == ValueType::i32 || is_wide(); }
  bool is_call() const { return has(OpcodeFlags::calls); }
  /// A load or a store. The first operand is the address.
  bool is_access() const { return has(OpcodeFlags::loads | OpcodeFlags::stores); }
};

struct Edge {
  BlockId target = 0;
  std::vector<NodeId> arguments = {};  ///< One for each of the target's phis.
};

enum class Exit : uint8_t {
  jump,         ///< Along the only edge.
  branch,       ///< Along the first edge if operands[0] is not zero, else along the second.
  table,        ///< Along edges[cases[operands[0]]], and for any other value along the first.
  leave,        ///< Returns the operands.
  unreachable,  ///< Traps.
  unwind,       ///< Leaves the pending exception to the caller.
};

struct Block {
  std::vector<NodeId> phis;
  std::vector<NodeId> nodes;
  Exit exit = Exit::unreachable;
  std::vector<NodeId> operands;
  std::vector<Edge> edges;
  std::vector<uint32_t> cases;
  uint32_t instructions = 0;  ///< Of the bytecode that it was built from.
  bool seldom = false;        ///< It heads a loop that is not worth optimising. Set by tune_loops.
  uint32_t position = 0;      ///< Of its `unreachable`, in the module.
};

struct Function {
  uint32_t index = 0;  ///< In the module.
  /// The parameters come first. Look at the others through the blocks, as some are dead.
  std::vector<Node> nodes;
  std::vector<Block> blocks;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId add(Node node) {
    nodes.push_back(std::move(node));
    return static_cast<NodeId>(nodes.size() - 1);
  }
  /// The bits of a constant of up to 64.
  std::optional<uint64_t> constant(NodeId id) const {
    if (nodes[id].kind != Kind::constant) return std::nullopt;
    return nodes[id].constant.low;
  }
};

/// Says whether a call may throw, from its opcode and its index. A handler that no call or throw
/// leads to is left out.
struct Throwers : std::function<bool(Opcode opcode, uint32_t index)> {
  static Throwers all() {
    return {[](Opcode, uint32_t) { return true; }};
  }
  static Throwers none() {
    return {[](Opcode, uint32_t) { return false; }};
  }
};

/// `function` must not be imported. Throws Error if it is too large to translate.
Function build(const Module& module, uint32_t function, const Throwers& throwers = Throwers::all());

inline constexpr uint32_t no_global = UINT32_MAX;
/// What `build` spends on a node. A step that keeps no memory costs one.
inline constexpr uint64_t node_cost = 30;

/// As above, but the global `stack_pointer` becomes a value: it is one more parameter, and one more
/// operand of each call and of the exit. Calls are taken to restore it, unless they throw: a
/// handler starts with a global_get of it. Throws OverBudget.
Function build(const Module& module, uint32_t function, const Throwers& throwers,
               uint32_t stack_pointer, Budget& budget);

/// The blocks from a header to the last one that goes back to it, or to a loop inside it.
struct Loop {
  BlockId header = 0;
  BlockId last = 0;
  uint32_t depth = 1;

  bool contains(BlockId id) const { return id >= header && id <= last; }
};

/// In the order of their headers. Two loops are either apart or nested.
std::vector<Loop> find_loops(const Function& function);

/// Whether the node needs the world outside its function, other than by a load or a store.
bool is_effect(const Node& node);

/// Whether the node is an operation that depends on its operands alone and cannot trap.
bool is_pure(const Function& function, const Node& node);

/// For each block, whether every way on from it is a short one to `unreachable`. Unless an
/// exception that leaves the function `may_be_caught`, that counts as `unreachable` too.
std::vector<bool> find_dead_ends(const Function& function, bool may_be_caught = false);

/// Replaces every use of a node `id` by `rename(id)`.
void rename_uses(Function& function, auto&& rename) {
  const auto rename_all = [&](std::vector<NodeId>& ids) {
    for (NodeId& id : ids) id = rename(id);
  };
  for (Node& node : function.nodes) rename_all(node.operands);
  for (Block& block : function.blocks) {
    rename_all(block.operands);
    for (Edge& edge : block.edges) rename_all(edge.arguments);
  }
}

/// Restores rule 3 after a pass.
void remove_dead_code(Function& function);

}  // namespace ferry::ir
