// TreNet: a CNN over a window of samples, an LSTM over the slopes of its segments, and a layer that
// fuses them into the next slope and mean.
#pragma once

#include "predictor/model/network.hpp"
#include "predictor/traces/trend.hpp"

namespace ferry::predictor {

struct Example {
  /// A window and what followed it.
  Samples samples;
  /// The errors that count as one, so that calm and wild traces weigh alike. Both are positive.
  Trend unit;
};

class TreNet {
 public:
  /// With random weights.
  explicit TreNet(uint64_t seed) : network_(window, seed) {}

  /// From the first `window` samples of each.
  std::vector<Trend> predict(std::span<const Samples> windows);
  Trend predict(Samples samples) { return predict(std::span(&samples, 1)).front(); }

  /// Gives the batch's mean squared error before the step, in the examples' units.
  double learn(std::span<const Example> batch, double rate);

  std::vector<float> weights() const { return network_.weights(); }
  /// Throws Error if there are not as many as it has.
  void set_weights(const std::vector<float>& weights);

 private:
  Network network_;
};

}  // namespace ferry::predictor
