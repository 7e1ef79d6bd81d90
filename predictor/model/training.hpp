// Teaches TreNet: from whole traces at once, or from a live series a little at a time.
#pragma once

#include <deque>
#include <functional>
#include <random>

#include "predictor/model/trenet.hpp"
#include "predictor/traces/trace.hpp"

namespace ferry::predictor {

struct Training {
  uint64_t seed = 1;
  /// Zero chooses by the number of examples.
  unsigned steps = 0;
  /// Is told of each twentieth of the work, with its mean loss.
  std::function<void(unsigned step, unsigned steps, double loss)> progress = {};
};

/// Each of `traces` holds the examples of one trace, at least one, and has the same weight. The
/// number of steps is fixed beforehand and the last weights are kept, so no data chooses a model.
TreNet train(std::span<const std::vector<Samples>> traces, const Training& training);

/// Keeps the latest examples of a live series, and learns from random ones among them.
class OnlineTrainer {
 public:
  /// The network must outlive it.
  explicit OnlineTrainer(TreNet& network) : network_(network) {}

  void remember(Samples example);
  /// Learns from one batch. False if there is too little to learn from.
  bool study();

 private:
  TreNet& network_;
  std::deque<std::array<float, example_length>> examples_;
  std::mt19937_64 random_;
};

}  // namespace ferry::predictor
