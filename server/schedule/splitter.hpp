// Divides a loop's iterations between processors so that they finish together.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/schedule/loop_history.hpp"

namespace ferry::schedule {

/// A processor's time against its number of iterations.
struct Line {
  double intercept = 0;
  double slope = 0;
  /// Its work-group. One that is not full takes as long as one that is.
  uint64_t granule = 1;
  /// The most that it can take: a multiple of the granule.
  uint64_t capacity = UINT64_MAX;

  double seconds(uint64_t iterations) const;
};

/// The shares with the earliest end. They sum to `total`, and all but one are multiples of their
/// granules. Any may be zero. Empty if the capacities are too small.
std::vector<uint64_t> split(std::span<const Line> lines, uint64_t total);

/// What is known of one loop on one processor.
struct Curve {
  /// At least one.
  std::vector<Sample> samples;
  /// The part of a sample's time to take as fixed while all samples are of one size.
  double fixed_part = 0;
  /// Added to the time of any share.
  double overhead = 0;
  uint64_t granule = 1;
  uint64_t capacity = UINT64_MAX;
};

/// By least squares. Samples count for more the more runs they have, and the nearer they are to
/// `around` iterations, because a processor's curve is only straight in parts.
Line fit_line(const Curve& curve, double around);

struct Division {
  std::vector<uint64_t> shares;
  /// As predicted.
  std::vector<double> seconds;
};

/// Fits lines and splits, and does so again around the shares that were found.
Division divide(std::span<const Curve> curves, uint64_t total);

}  // namespace ferry::schedule
