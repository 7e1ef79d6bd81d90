// What is known of a loop before it runs, and the numbers that the trees are given for it.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "common/protocol/profile/profile.hpp"

namespace ferry::schedule {

struct LoopFacts {
  CodeFeatures code = {};
  double iterations = 1;
  /// Of all iterations. Unless known, an inner loop of unknown length is counted once.
  double operations = 1;
  bool operations_known = false;
  /// All that it touches.
  double bytes = 0;
  /// What a GPU would have to upload and download. Loops that use the same data share the cost.
  double moved_bytes = 0;
  bool reduces = false;

  /// Counts of instructions are used as shares, because unrolling multiplies them.
  double share_of(Feature feature) const {
    return code[feature] / std::max(code[Feature::all_operations], 1.0);
  }
};

inline constexpr std::array<std::string_view, 25> input_names = {
    "expected gain", "operations", "iterations", "operations per iteration", "bytes", "bytes moved",
    "operations per byte moved", "operations per byte", "operations known", "reduces", "loop depth",
    // Shares, in the order of Feature.
    "integer", "f32", "f64", "divisions", "loads", "stores", "branches", "calls",
    "invariant accesses", "sequential accesses", "strided accesses", "irregular accesses",
    "vector operations", "chain cycles"};

using Inputs = std::array<float, input_names.size()>;

/// `gain` is by how many times the time models expect the best accelerator to beat the threads.
/// It and the sizes become logarithms.
Inputs inputs_of(const LoopFacts& loop, double gain);

}  // namespace ferry::schedule
