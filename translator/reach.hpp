// The code to translate for a call, and the tables by which it finds callees at run time.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "common/ir/call_graph.hpp"
#include "translator/dead_ends.hpp"

namespace ferry {

struct Reach {
  /// What selects a callee, and the function that it selects.
  using Targets = std::map<uint64_t, uint32_t>;

  ir::CallGraph calls;
  std::vector<ir::Function> functions = {};
  /// So many of them come first. The others are reached only by way of virtual stream code that
  /// few programs run, and are not worth optimising.
  size_t likely = 0;
  /// For the table and the canonical type of each call_indirect. An element's index selects the
  /// callee or, if tables change, the reference that it holds.
  std::map<std::pair<uint32_t, uint32_t>, Targets> indirect = {};
  /// Targets in `indirect` that are not in `functions`, so that the device has to call them. By
  /// type alone, any virtual call reaches all of <iostream>. That is taken in only when some of it
  /// is called by name.
  std::set<uint32_t> left_out = {};
  /// The elements of table 0 that may be given to the OpenMP runtime.
  std::map<omp::Signature, Targets> callbacks = {};
};

/// Throws Error if a root is not a function of the module's own, or if there is too much code.
Reach find_reach(const Module& module, std::span<const uint32_t> roots);

}  // namespace ferry
