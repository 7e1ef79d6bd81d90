// schedule-policies MEASUREMENTS.csv: times the scheduler's decisions, and simulates the splitter
// on the four GPUs of the splitting paper.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/stopwatch.hpp"
#include "server/schedule/measurements.hpp"
#include "server/schedule/scheduler.hpp"

namespace {

using namespace ferry::schedule;
using ferry::opencl::Stopwatch;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

void time_decisions(const std::vector<Measurement>& rows) {
  const Model model = shipped_model();
  Scheduler scheduler(model, {model.processors[0].processor, model.processors[1].processor},
                      {{}, {}}, {});
  std::map<std::string, LoopHistory> histories;
  std::vector<double> placements;
  std::vector<std::vector<Cost>> costs;
  for (const Measurement& row : rows) {
    const Request request{row.facts, 0, {{true}, {true}}, true};
    LoopHistory& history = histories[row.kernel];
    const Stopwatch stopwatch;
    scheduler.place(request, history, [] { return false; });
    placements.push_back(stopwatch.seconds());
    history.add(row.processor.name, {row.facts.iterations, row.facts.operations, row.run_seconds});
    costs.push_back(scheduler.plan(request, history).costs);
  }
  std::ranges::sort(placements);

  std::mt19937 random(1);
  std::vector<double> rebalancings;
  for (int round = 0; round < 51; ++round) {
    Queue queue(2, Objective::time, true);
    // Two long jobs keep the processors busy, so that all the others wait.
    queue.add({{1}, {never}}, 0, 0);
    queue.add({{never}, {1}}, 1, 0);
    queue.advance(0);
    for (int job = 0; job < 1000; ++job) {
      const std::vector<Cost>& cost = costs[random() % costs.size()];
      queue.add(cost, cost[0].seconds < cost[1].seconds ? 0 : 1, 0);
    }
    const Stopwatch stopwatch;
    queue.advance(0);
    rebalancings.push_back(stopwatch.seconds());
  }
  fmt::print(
      "A placement takes {:.1f} us (median; 99th percentile {:.1f} us). Rebalancing 1,000 "
      "waiting jobs takes {:.2f} ms.\n\n",
      1e6 * median(placements), 1e6 * placements[placements.size() * 99 / 100],
      1e3 * median(rebalancings));
}

/// Cores times GHz of the GTX 690, GTS 250, Tesla C2050 and K20c.
constexpr std::array<double, 4> specifications = {1536 * 1.02, 128 * 1.62, 448 * 1.15, 2496 * 0.76};
constexpr uint64_t work_group = 256;

/// One kernel's measurements on a GPU, by ascending size.
struct Series {
  std::vector<Measurement> points;

  double at(double iterations, double Measurement::* field) const {
    auto high =
        std::ranges::lower_bound(points.begin() + 1, points.end() - 1, iterations, {},
                                 [](const Measurement& row) { return row.facts.iterations; });
    const Measurement& low = high[-1];
    return std::lerp(
        low.*field, (*high).*field,
        (iterations - low.facts.iterations) / (high->facts.iterations - low.facts.iterations));
  }

  /// The K20c has the measured curve. A GPU of half its speed computes n iterations as it does 2n,
  /// and moves their data just as quickly.
  double seconds(size_t gpu, double iterations) const {
    return at(iterations * specifications.back() / specifications[gpu], &Measurement::run_seconds) +
           at(iterations, &Measurement::transfer_seconds);
  }
};

struct Outcome {
  double imbalance = 0;
  double seconds = 0;
};

Outcome outcome_of(const Series& series, std::span<const double> shares) {
  std::vector<double> times;
  for (size_t gpu = 0; gpu < shares.size(); ++gpu) {
    if (shares[gpu] > 0) times.push_back(series.seconds(gpu, shares[gpu]));
  }
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  double variance = 0;
  for (const double time : times)
    variance += std::pow(time - mean, 2) / static_cast<double>(times.size());
  return {std::sqrt(variance) / mean, std::ranges::max(times)};
}

/// For the splitter, equal shares, and shares by specification.
std::array<Outcome, 3> simulate(const Series& series, double noise, std::mt19937& random) {
  const double total = series.points.back().facts.iterations;
  const double power = std::reduce(specifications.begin(), specifications.end());
  std::lognormal_distribution<double> error(0, noise);
  std::vector<double> by_specification;
  for (const double each : specifications) by_specification.push_back(total * each / power);
  // As in a server: each GPU is timed on the whole loop, and then on the shares that it is given.
  LoopHistory history;
  std::vector<double> shares(specifications.size(), total);
  for (size_t run = 0; run < LoopHistory::max_samples; ++run) {
    std::vector<Curve> curves;
    for (size_t gpu = 0; gpu < shares.size(); ++gpu) {
      const std::string name = std::to_string(gpu);
      if (const double share = shares[gpu]; share > 0) {
        history.add(name, {share, share, series.seconds(gpu, share) * error(random)});
      }
      curves.push_back(
          {.samples = {history.of(name).begin(), history.of(name).end()}, .granule = work_group});
    }
    std::ranges::copy(divide(curves, static_cast<uint64_t>(total)).shares, shares.begin());
  }
  return {
      outcome_of(series, shares),
      outcome_of(series, std::vector(shares.size(), total / static_cast<double>(shares.size()))),
      outcome_of(series, by_specification)};
}

/// The largest, and below each the next that is at most half its size.
std::vector<Measurement> thinned(std::span<const Measurement> ascending) {
  std::vector<Measurement> kept;
  for (auto row = ascending.rbegin(); row != ascending.rend(); ++row) {
    if (kept.empty() || 2 * row->size <= kept.front().size) kept.insert(kept.begin(), *row);
  }
  return kept;
}

/// Only a loop whose iterations stay the same as it grows has a curve of time against share.
std::vector<Series> curves_of(std::span<const Measurement> rows, uint32_t passes) {
  std::map<std::string, std::vector<Measurement>> kernels;
  for (const Measurement& row : rows) {
    if (row.place == 1 && row.passes == passes) kernels[row.kernel].push_back(row);
  }
  std::vector<Series> curves;
  for (auto& [name, points] : kernels) {
    std::ranges::sort(points, {}, &Measurement::size);
    const LoopFacts& first = points.front().facts;
    const LoopFacts& last = points.back().facts;
    if (last.iterations >= 1e6 &&
        last.operations / last.iterations <= 1.5 * first.operations / first.iterations) {
      // Between close sizes a curve would show more noise than slope.
      curves.push_back({thinned(points)});
    }
  }
  return curves;
}

/// Prints a row of the table. A kernel that is best left to one GPU has no imbalance to count.
void simulate_splits(std::string_view name, std::span<const Series> curves) {
  constexpr int trials = 100;
  std::mt19937 random(1);
  std::array<Outcome, 3> sums{};
  std::vector<double> noises;
  std::vector<double> lengths;
  for (const Series& series : curves) {
    if (simulate(series, 1e-9, random)[0].imbalance == 0) continue;
    std::vector<double> spreads;
    for (const Measurement& row : std::span(series.points).last(3)) spreads.push_back(row.spread);
    noises.push_back(median(spreads));
    lengths.push_back(series.points.back().seconds());
    for (int trial = 0; trial < trials; ++trial) {
      const std::array<Outcome, 3> outcomes = simulate(series, noises.back(), random);
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i].imbalance += outcomes[i].imbalance / trials;
        sums[i].seconds += std::log(outcomes[i].seconds / outcomes[0].seconds) / trials;
      }
    }
  }
  if (noises.empty()) ferry::fail("no kernel was measured at a million iterations");
  const auto count = static_cast<double>(noises.size());
  fmt::print("| {} | {} | {:.1f} | {:.1f}% |", name, count, 1e3 * median(lengths),
             100 * median(noises));
  for (const Outcome& sum : sums) fmt::print(" {:.2f}% |", 100 * sum.imbalance / count);
  fmt::print(" {:.2f} | {:.2f} |\n", std::exp(sums[1].seconds / count),
             std::exp(sums[2].seconds / count));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) ferry::fail("usage: schedule-policies MEASUREMENTS.csv");
  const std::vector<Measurement> rows = parse_measurements(ferry::read_text(argv[1]));
  if (rows.empty()) ferry::fail("{} has no measurements", argv[1]);
  time_decisions(rows);
  fmt::print(
      "A simulation of four unequal GPUs:\n\n| Curves | Kernels | Median ms | Median noise | "
      "Imbalance: splitter | equal | by specification | Time over the splitter's: equal | "
      "by specification |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  simulate_splits("one run in a call", curves_of(rows, 1));
  simulate_splits("eight runs in a call", curves_of(rows, 8));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
