#include "server/schedule/time_model.hpp"

#include <cmath>
#include <numeric>

namespace ferry::schedule {

Terms terms_of(const LoopFacts& loop, const Processor& processor) {
  using enum Feature;
  const auto share = [&](Feature feature) { return loop.share_of(feature); };
  const double lane =
      loop.operations /
      (processor.is_gpu ? processor.width() : std::min(loop.iterations, processor.width()));
  const double vector = lane * share(vector_operations);
  const double scalar = lane - vector;
  const double serial = processor.is_gpu ? loop.operations / loop.iterations : 0;
  return {1,
          std::min(loop.moved_bytes / (loop.bytes + 1), 1.0),
          loop.reduces ? std::log2(std::min(loop.iterations, 4 * processor.width())) : 0,
          loop.bytes,
          loop.moved_bytes,
          scalar,
          vector,
          scalar * share(divisions),
          vector * share(divisions),
          lane * share(f64),
          lane * share(calls),
          lane * share(strided_accesses),
          lane * share(irregular_accesses),
          lane * share(chain_cycles),
          loop.operations_known ? 0 : lane,
          serial,
          serial * share(divisions),
          serial * share(calls),
          serial * share(loads),
          serial * share(chain_cycles)};
}

double TimeModel::seconds(const Terms& terms) const {
  return std::inner_product(prices.begin(), prices.end(), terms.begin(), 0.0);
}

/// Each round scales a price by the mean error of the runs, weighted by its part in their times.
/// So prices stay positive.
TimeModel fit_time_model(std::span<const TimedRun> runs) {
  constexpr int rounds = 300;
  /// As a logarithm. Larger errors all pull alike.
  constexpr double usual_error = 0.3;
  TimeModel model;
  for (size_t term = 0; term < term_names.size(); ++term) {
    double sum = 0;
    for (const TimedRun& run : runs) sum += run.terms[term] / run.seconds;
    if (sum > 0) model.prices[term] = static_cast<double>(runs.size()) / term_names.size() / sum;
  }
  for (int round = 0; round < rounds; ++round) {
    Terms pull{};
    Terms weight{};
    for (const TimedRun& run : runs) {
      const double predicted = model.seconds(run.terms);
      const double error = std::log(run.seconds / predicted);
      const double trust = 1 / std::hypot(1, error / usual_error);
      for (size_t term = 0; term < term_names.size(); ++term) {
        weight[term] += trust * run.terms[term] / predicted;
        pull[term] += trust * run.terms[term] / predicted * error;
      }
    }
    for (size_t term = 0; term < term_names.size(); ++term) {
      if (weight[term] > 0) model.prices[term] *= std::exp(pull[term] / weight[term]);
    }
  }
  model.prices.front() = std::max(model.prices.front(), 1e-7);
  return model;
}

}  // namespace ferry::schedule
