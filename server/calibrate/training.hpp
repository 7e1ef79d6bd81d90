// From measurements to a model, with an honest estimate of how well it chooses.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/schedule/measurements.hpp"
#include "server/schedule/model.hpp"

namespace ferry::calibrate {

using schedule::Measurement;

/// One loop at one size, measured on every processor.
struct Case {
  /// By place.
  std::vector<Measurement> runs;

  const std::string& kernel() const { return runs.front().kernel; }
  const schedule::LoopFacts& facts() const { return runs.front().facts; }
  double cost(size_t place, schedule::Objective objective) const;
  size_t best(schedule::Objective objective) const;
};

/// Leaves out what some processor has not run. Throws Error if the processors are not of one
/// machine.
std::vector<Case> cases_of(std::span<const Measurement> measurements);

struct Quality {
  /// For each processor. Nothing for one that is neither ever best nor ever chosen.
  std::vector<std::optional<double>> f1;
  double accuracy = 0;
  /// The chosen processors' total cost, over that of a perfect choice.
  double total_ratio = 1;
  /// The geometric mean of the same ratio for each case, which large cases do not dominate.
  double typical_ratio = 1;
};

Quality judge(std::span<const Case> cases, std::span<const size_t> choices,
              schedule::Objective objective);

/// Choices for `tests`, by the processor that is most often best in `lessons`.
std::vector<size_t> by_majority(std::span<const Case> lessons, std::span<const Case> tests);
/// The same by the best threshold on the number of operations.
std::vector<size_t> by_size(std::span<const Case> lessons, std::span<const Case> tests);

struct Training {
  schedule::Model model;
  /// Each kernel is judged by models that have seen none of it, in tuning or in training.
  Quality classifier;
  Quality energy_classifier;
  Quality majority;
  Quality size_threshold;
  /// For each processor, the median factor by which such a model's time is wrong.
  std::vector<double> time_error;
  /// Of the time classifier: each input's share of the gain, or zero if it was dropped.
  std::vector<double> importance;
  std::string settings;
};

inline constexpr size_t fold_count = 6;

/// Throws Error unless there are two processors and a kernel for each fold.
Training train(std::span<const Case> cases);

}  // namespace ferry::calibrate
