// Integer expressions as sums, so that two spellings of one value compare equal.
#pragma once

#include <map>
#include <unordered_map>

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// A constant plus multiples of nodes, modulo 2^64 or, where an i32 is meant, 2^32.
struct Linear {
  std::map<NodeId, uint64_t> terms = {};
  uint64_t constant = 0;

  static Linear of(NodeId id) { return {.terms = {{id, 1}}}; }

  Linear& add(const Linear& other, uint64_t factor);
  Linear& narrow();

  bool is_zero() const { return terms.empty() && constant == 0; }
  auto operator<=>(const Linear&) const = default;
};

/// Looks through sums and through products with constants. Any other node is a term.
class LinearForms {
 public:
  explicit LinearForms(const Function& function) : function_(function) {}

  Linear operator()(NodeId id, int depth = 0);

  /// Says that the node's value is always some sum of `first` and `step`. An `or` into the low bits
  /// that both lack is then an addition, and an `xor` of all the others a subtraction.
  void note_counter(NodeId id, uint64_t first, uint64_t step) { may_be_set_[id] = first | step; }

 private:
  std::optional<Linear> expand(const Node& node, int depth);
  /// An xor as a difference, which is right in the low `wanted_bits`.
  std::optional<Linear> flipped(const Node& node, uint64_t wanted_bits, int depth);
  bool lacks_bits(const Linear& form, uint64_t bits) const;

  const Function& function_;
  std::unordered_map<NodeId, Linear> known_;
  std::unordered_map<NodeId, uint64_t> may_be_set_;
};

/// The operator of `type`, i32 or i64, that matches the i32 comparison or arithmetic `narrow`.
Opcode of_type(ValueType type, Opcode narrow);

}  // namespace ferry::ir
