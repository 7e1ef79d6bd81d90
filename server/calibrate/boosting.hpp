// Trains forests with XGBoost.
#pragma once

#include <span>
#include <vector>

#include "server/schedule/model.hpp"

namespace ferry::calibrate {

struct Lesson {
  schedule::Inputs inputs;
  float answer = 0;
  float weight = 1;
};

struct BoostSettings {
  int depth = 3;
  int rounds = 100;
  /// The share of the inputs that each tree may use.
  double input_share = 1;
};

struct Boosted {
  /// One for each class.
  std::vector<schedule::Forest> forests;
  /// For each input.
  std::vector<double> gain;
};

/// The answers are classes below `classes`, which is at least two. An input that is the
/// same in all lessons is never used. Throws Error.
Boosted boost(std::span<const Lesson> lessons, size_t classes, const BoostSettings& settings);

}  // namespace ferry::calibrate
