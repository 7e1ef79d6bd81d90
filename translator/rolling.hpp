// Recognises a loop that the guest's compiler unrolled, since C compilers vectorise those badly.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "common/ir/counted_loops.hpp"

namespace ferry::ir {

/// A shorter loop, `factor` iterations of which do what one of the original does, provided that no
/// stream's address plus offset passes 2^32. It has the original's phis, with the same first
/// values.
struct Rolled {
  uint32_t factor = 0;
  uint32_t before_test = 0;       ///< How many of those iterations come before the original's test.
  std::vector<NodeId> body = {};  ///< Some of the original's nodes, in order.
  /// The phis that the original advances by a constant, and that constant.
  std::map<NodeId, int64_t> counters = {};
  /// For each other phi, its value in the next iteration.
  std::map<NodeId, NodeId> carried = {};
  /// The node that ends up with each value that is needed after the loop. Those that depend on
  /// nothing but counters are left out.
  std::map<NodeId, NodeId> results = {};
  /// The original's pure nodes that depend on no phi but counters, in order.
  std::vector<NodeId> from_counters = {};
};

/// The loop has a sole exit and no effects. `needed_after` lists its values that are used outside.
std::optional<Rolled> roll(const Function& function, const CountedLoop& loop,
                           std::span<const NodeId> needed_after);

}  // namespace ferry::ir
