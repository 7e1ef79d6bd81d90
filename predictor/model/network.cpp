#include "predictor/model/network.hpp"

#include <ATen/Parallel.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/rnn.h>
#include <torch/nn/utils/clip_grad.h>
#include <torch/optim/adamw.h>

namespace ferry::predictor {
namespace {

namespace nn = torch::nn;
using torch::Tensor;

constexpr int64_t channels = 16;
constexpr int64_t stride = 4;
constexpr int64_t memory_cells = 16;
constexpr int64_t fused = 96;
/// Load is mostly noise, which the network would otherwise learn by heart.
constexpr double dropout = 0.2;
constexpr double weight_decay = 0.6;
constexpr double longest_gradient = 1;

/// A view, which is only read.
Tensor rows_of(const std::vector<float>& numbers, const Network::Inputs& inputs) {
  const auto rows = static_cast<int64_t>(inputs.roughness.size());
  return torch::from_blob(const_cast<float*>(numbers.data()),
                          {rows, static_cast<int64_t>(numbers.size()) / rows});
}

}  // namespace

struct Network::Layers : nn::Module {
  explicit Layers(int64_t samples) : window(samples) {}

  Tensor forward(const Inputs& inputs, bool learning) {
    const Tensor local = rows_of(inputs.local, inputs);
    const Tensor shapes = coarse(fine(local.unsqueeze(1)).relu()).relu().flatten(1);
    const Tensor trends = rows_of(inputs.trends, inputs).view({local.size(0), -1, 2});
    const Tensor course = std::get<0>(lstm(trends)).select(1, -1);
    const Tensor joined = torch::cat({shapes, course, local, rows_of(inputs.roughness, inputs)}, 1);
    return output(hidden(torch::dropout(fusion(joined).relu(), dropout, learning)).relu());
  }

  int64_t window;
  nn::Conv1d fine =
      register_module("fine", nn::Conv1d(nn::Conv1dOptions(1, channels, 5).padding(2)));
  nn::Conv1d coarse = register_module(
      "coarse", nn::Conv1d(nn::Conv1dOptions(channels, channels, stride).stride(stride)));
  nn::LSTM lstm =
      register_module("lstm", nn::LSTM(nn::LSTMOptions(2, memory_cells).batch_first(true)));
  nn::Linear fusion = register_module(
      "fusion", nn::Linear(channels*(window / stride) + memory_cells + window + 1, fused));
  nn::Linear hidden = register_module("hidden", nn::Linear(fused, fused / 2));
  nn::Linear output = register_module("output", nn::Linear(fused / 2, 2));
  torch::optim::AdamW optimiser{parameters(),
                                torch::optim::AdamWOptions().weight_decay(weight_decay)};
};

Network::Network(int64_t window, uint64_t seed) {
  // The network is too small to gain from threads, or from oneDNN's kernels.
  at::set_num_threads(1);
  at::globalContext().setUserEnabledMkldnn(false);
  torch::manual_seed(seed);
  layers_ = std::make_unique<Layers>(window);
}

Network::Network(Network&&) noexcept = default;
Network::~Network() = default;

std::vector<float> Network::forward(const Inputs& inputs) {
  const c10::InferenceMode no_gradients;
  const Tensor outputs = layers_->forward(inputs, false).contiguous();
  return {outputs.data_ptr<float>(), outputs.data_ptr<float>() + outputs.numel()};
}

double Network::step(const Inputs& inputs, const std::vector<float>& targets,
                     const std::vector<float>& factors, double rate) {
  const Tensor errors = layers_->forward(inputs, true) - rows_of(targets, inputs);
  const Tensor loss = (errors * rows_of(factors, inputs)).square().mean();
  torch::optim::AdamW& optimiser = layers_->optimiser;
  optimiser.param_groups().front().options().set_lr(rate);
  optimiser.zero_grad();
  loss.backward();
  // One step that is not finite would spoil the weights for good.
  if (std::isfinite(nn::utils::clip_grad_norm_(layers_->parameters(), longest_gradient))) {
    optimiser.step();
  }
  return loss.item<double>();
}

std::vector<float> Network::weights() const {
  std::vector<float> weights;
  for (const Tensor& parameter : layers_->parameters()) {
    const float* first = parameter.data_ptr<float>();
    weights.insert(weights.end(), first, first + parameter.numel());
  }
  return weights;
}

void Network::set_weights(const std::vector<float>& weights) {
  const float* next = weights.data();
  for (const Tensor& parameter : layers_->parameters()) {
    std::copy_n(next, parameter.numel(), parameter.data_ptr<float>());
    next += parameter.numel();
  }
}

}  // namespace ferry::predictor
