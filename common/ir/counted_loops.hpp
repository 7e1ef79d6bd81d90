// Finds the innermost loops whose length is known on entry, and the addresses that step in them.
//
// Iterations are numbered from zero by the passes through the loop's header.
#pragma once

#include <map>
#include <vector>

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// Accesses that lie a constant distance apart and advance together. In iteration k, a member's
/// address operand is `first + k * stride + distance` modulo 2^32.
struct Stream {
  struct Member {
    NodeId access = 0;
    int32_t distance = 0;
    bool always = false;      ///< No branch inside the loop goes around it.
    bool after_test = false;  ///< So it does not run in the last iteration.
  };
  NodeId first = 0;             ///< An i32, as `stride` is.
  NodeId stride = 0;            ///< The constant zero if the addresses do not move.
  std::vector<Member> members;  ///< In program order. The first has distance zero.
};

struct CountedLoop {
  BlockId entry = 0;  ///< Jumps to the header, and computes the nodes below and in the streams.
  BlockId header = 0;
  BlockId latch = 0;  ///< The loop's last block, and the only one that goes back to the header.
  BlockId test = 0;   ///< Every full iteration passes this branch, one of whose edges leaves.
  bool sole_exit = false;    ///< Nothing else leaves the loop, but a trap.
  bool has_effects = false;  ///< See is_effect.
  NodeId last = 0;           ///< An i64 below 2^32: the iteration in which the test leaves.
  NodeId irregular = 0;  ///< An i32. Unless it is zero, `last` is wrong: the counter wraps around.
  std::vector<Stream> streams;

  bool contains(BlockId id) const { return id >= header && id <= latch; }
  /// Whether the node is computed in the loop.
  bool defines(const Node& node) const {
    return node.kind != Kind::constant && node.kind != Kind::parameter && contains(node.block);
  }
};

/// Adds pure nodes to the loops' entry blocks; remove_dead_code drops those that stay unused.
std::vector<CountedLoop> find_counted_loops(Function& function);

/// Appends operations to a block, without repeating one that it has appended before.
class Emitter {
 public:
  Emitter(Function& function, BlockId block) : function_(function), block_(block) {}

  NodeId constant(ValueType type, uint64_t bits);
  /// For `select`, or an opcode of fixed type.
  NodeId operator()(Opcode opcode, std::vector<NodeId> operands);

 private:
  Function& function_;
  BlockId block_;
  std::map<std::pair<ValueType, uint64_t>, NodeId> constants_;
  std::map<std::pair<Opcode, std::vector<NodeId>>, NodeId> operations_;
};

}  // namespace ferry::ir
