// What calibration learns: which processor suits a loop, and how long each would take.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/schedule/features.hpp"
#include "server/schedule/options.hpp"
#include "server/schedule/processor.hpp"
#include "server/schedule/time_model.hpp"

namespace ferry::schedule {

/// Boosted trees, as XGBoost trained them. The server only has to walk them.
struct Forest {
  struct Node {
    /// Negative for a leaf, whose `value` is its answer.
    int32_t input = -1;
    float value = 0;
    /// The later nodes for an input that is below `value`, and for one that is not.
    uint32_t below = 0;
    uint32_t above = 0;
  };
  using Tree = std::vector<Node>;
  std::vector<Tree> trees;

  /// The sum over the trees.
  double operator()(const Inputs& inputs) const;
};

struct ProcessorModel {
  Processor processor;
  /// Without transfers, and with them.
  TimeModel run = {};
  TimeModel total = {};
  double seconds_per_byte = 0;
  /// For each Objective. The processor with the highest score is the classifier's choice.
  std::array<Forest, 2> score = {};
};

struct Model {
  /// The threads come first, and there is at least one more.
  std::vector<ProcessorModel> processors;

  /// On a machine with `actual` processors, or else with the model's own.
  Inputs inputs_for(const LoopFacts& loop, std::span<const Processor> actual = {}) const;
  size_t classify(const Inputs& inputs, Objective objective) const;

  /// The entry for an accelerator: the one with its name, or else the likeliest.
  size_t entry_for(const Processor& processor) const;

  /// The processors' names.
  std::string hardware() const;
};

std::string to_json(const Model& model);
/// Throws Error.
Model parse_model(std::string_view json);
/// Trained on the measurements that come with Ferry.
Model shipped_model();

}  // namespace ferry::schedule
