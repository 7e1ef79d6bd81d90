#include "server/schedule/splitter.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/rounding.hpp"

namespace ferry::schedule {
namespace {

/// How many of `total` iterations a processor can finish in time.
uint64_t done_by(const Line& line, double deadline, uint64_t total) {
  if (deadline < line.intercept) return 0;
  const uint64_t most = std::min(line.capacity, round_up(total, line.granule));
  if (deadline >= line.seconds(most)) return most;
  const auto count = static_cast<uint64_t>((deadline - line.intercept) / line.slope);
  return std::min(count, most) / line.granule * line.granule;
}

}  // namespace

double Line::seconds(uint64_t iterations) const {
  if (iterations == 0) return 0;
  return intercept + slope * static_cast<double>(round_up(iterations, granule));
}

std::vector<uint64_t> split(std::span<const Line> lines, uint64_t total) {
  std::vector<uint64_t> shares(lines.size());
  const auto fill = [&](double deadline) {
    uint64_t sum = 0;
    for (size_t i = 0; i < lines.size(); ++i) sum += shares[i] = done_by(lines[i], deadline, total);
    return sum;
  };
  double early = 0;
  double late = 0;
  for (const Line& line : lines) late = std::max(late, line.seconds(total));
  if (fill(late) < total) return {};
  for (int step = 0; step < 50; ++step) {
    const double middle = (early + late) / 2;
    (fill(middle) >= total ? late : early) = middle;
  }

  for (uint64_t excess = fill(late) - total; excess > 0;) {
    size_t last = 0;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (shares[last] == 0 || lines[i].seconds(shares[i]) > lines[last].seconds(shares[last])) {
        last = i;
      }
    }
    const uint64_t cut = std::min(excess, shares[last]);
    shares[last] -= cut;
    excess -= cut;
  }
  return shares;
}

Line fit_line(const Curve& curve, double around) {
  const auto weight = [&](const Sample& sample) {
    const double gap = 0.05 + std::abs(std::log(sample.iterations / around));
    const auto runs =
        static_cast<double>(std::clamp<uint64_t>(sample.runs - 1, 1, LoopHistory::mean_of));
    return runs / std::pow(std::max(sample.iterations, around) * gap, 2);
  };
  const auto mean = [&](auto value) {
    double sum = 0;
    double weights = 0;
    for (const Sample& sample : curve.samples) {
      sum += weight(sample) * value(sample);
      weights += weight(sample);
    }
    return sum / weights;
  };
  const double x = mean([](const Sample& sample) { return sample.iterations; });
  const double y = mean([](const Sample& sample) { return sample.seconds; });
  double slope = (1 - curve.fixed_part) * y / x;
  const auto [least, most] = std::ranges::minmax(curve.samples, {}, &Sample::iterations);
  if (most.iterations > 1.05 * least.iterations) {
    slope = mean([&](const Sample& sample) { return (sample.iterations - x) * sample.seconds; }) /
            mean([&](const Sample& sample) { return std::pow(sample.iterations - x, 2); });
  }
  slope = std::clamp(slope, 0.0, y / x);
  return {curve.overhead + std::max(y - slope * x, 0.0), slope, curve.granule, curve.capacity};
}

Division divide(std::span<const Curve> curves, uint64_t total) {
  Division division{std::vector(curves.size(), total), {}};
  std::vector<Line> lines(curves.size());
  for (int round = 0; round < 3 && !division.shares.empty(); ++round) {
    for (size_t i = 0; i < curves.size(); ++i) {
      if (division.shares[i] == 0) continue;
      lines[i] = fit_line(curves[i], static_cast<double>(division.shares[i]));
    }
    division.shares = split(lines, total);
  }
  for (size_t i = 0; i < division.shares.size(); ++i) {
    division.seconds.push_back(lines[i].seconds(division.shares[i]));
  }
  return division;
}

}  // namespace ferry::schedule
