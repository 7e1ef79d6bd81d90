#include "predictor/model/trenet.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "predictor/model/features.hpp"
#include "predictor/traces/trace.hpp"

namespace ferry::predictor {
namespace {

constexpr size_t most_at_once = 512;

void append(std::vector<float>& numbers, Samples more) {
  numbers.insert(numbers.end(), more.begin(), more.end());
}

Features add_window(Network::Inputs& inputs, Samples samples) {
  const Features features(samples.first(window));
  append(inputs.local, features.local);
  append(inputs.trends, features.trends);
  inputs.roughness.push_back(features.roughness);
  return features;
}

}  // namespace

std::vector<Trend> TreNet::predict(std::span<const Samples> windows) {
  std::vector<Trend> trends;
  while (!windows.empty()) {
    Network::Inputs inputs;
    std::vector<Features> batch;
    for (const Samples samples : windows.first(std::min(windows.size(), most_at_once))) {
      batch.push_back(add_window(inputs, samples));
    }
    const std::vector<float> outputs = network_.forward(inputs);
    for (size_t i = 0; i < batch.size(); ++i) {
      trends.push_back(batch[i].decode(outputs[2 * i], outputs[2 * i + 1]));
    }
    windows = windows.subspan(batch.size());
  }
  return trends;
}

double TreNet::learn(std::span<const Example> batch, double rate) {
  Network::Inputs inputs;
  std::vector<float> targets;
  std::vector<float> factors;
  for (const Example& example : batch) {
    const Features features = add_window(inputs, example.samples);
    append(targets, features.encode(outcome_of(example.samples)));
    factors.push_back(static_cast<float>(features.scale / example.unit.mean));
    factors.push_back(static_cast<float>(features.scale / slope_span / example.unit.slope));
  }
  return network_.step(inputs, targets, factors, rate);
}

void TreNet::set_weights(const std::vector<float>& weights) {
  if (const size_t count = network_.weights().size(); weights.size() != count) {
    fail("it has {} weights, and the network {}", weights.size(), count);
  }
  network_.set_weights(weights);
}

}  // namespace ferry::predictor
