#include "predictor/model/evaluation.hpp"

#include <cmath>

#include "predictor/model/baselines.hpp"

namespace ferry::predictor {
namespace {

size_t training_length(const Trace& trace) { return trace.samples.size() * 7 / 10; }

Trend rmse(std::span<const Samples> examples, std::span<const Trend> forecasts) {
  Trend sum;
  for (size_t i = 0; i < examples.size(); ++i) {
    const Trend actual = outcome_of(examples[i]);
    sum.mean += std::pow(forecasts[i].mean - actual.mean, 2);
    sum.slope += std::pow(forecasts[i].slope - actual.slope, 2);
  }
  const auto count = static_cast<double>(examples.size());
  return {std::sqrt(sum.mean / count), std::sqrt(sum.slope / count)};
}

Trend rmse(std::span<const Samples> examples, const Predictor& predict) {
  std::vector<Trend> forecasts;
  for (const Samples example : examples) forecasts.push_back(predict(example.first(window)));
  return rmse(examples, forecasts);
}

std::optional<double> ratio(double error, double unit) {
  return unit > 0 ? std::optional(error / unit) : std::nullopt;
}

}  // namespace

Split::Split(const Trace& trace)
    : training(trace.examples(0, training_length(trace))),
      test(trace.examples(training_length(trace), trace.samples.size())) {
  if (training.empty() || test.empty()) {
    trace.too_short("an evaluation", (example_length * 10 + 6) / 7);
  }
}

void drop_test_part(Trace& trace) { trace.samples.resize(training_length(trace)); }

std::vector<Score> score(const Split& split, std::span<const Trend> trenet) {
  const Trend unit = rmse(split.test, last_value);
  std::vector<Score> scores;
  const auto add = [&](std::string_view name, Trend error) {
    scores.push_back({name, error, {ratio(error.mean, unit.mean), ratio(error.slope, unit.slope)}});
  };
  add("trenet", rmse(split.test, trenet));
  for (const Baseline& baseline : baselines(split.training)) {
    add(baseline.name, rmse(split.test, baseline.predict));
  }
  return scores;
}

Ratios geometric_mean(std::span<const std::vector<Score>> traces, size_t index) {
  const auto of = [&](std::optional<double> Ratios::* field) -> std::optional<double> {
    double sum = 0;
    int count = 0;
    for (const std::vector<Score>& scores : traces) {
      if (const std::optional<double> value = scores[index].ratios.*field) {
        sum += std::log(*value);
        ++count;
      }
    }
    return count > 0 ? std::optional(std::exp(sum / count)) : std::nullopt;
  };
  return {of(&Ratios::mean), of(&Ratios::slope)};
}

}  // namespace ferry::predictor
