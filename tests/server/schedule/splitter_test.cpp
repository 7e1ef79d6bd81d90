// Shares of one loop.

#include "server/schedule/splitter.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

namespace ferry::schedule {
namespace {

/// The earliest end of any division at all.
double brute_force(std::span<const Line> lines, uint64_t total) {
  if (lines.empty()) return total == 0 ? 0 : INFINITY;
  double best = INFINITY;
  for (uint64_t share = 0; share <= std::min(total, lines[0].capacity); ++share) {
    best = std::min(
        best, std::max(lines[0].seconds(share), brute_force(lines.subspan(1), total - share)));
  }
  return best;
}

TEST(Splitter, AgreesWithBruteForce) {
  std::mt19937 random(1);
  const auto below = [&](uint32_t limit) { return random() % limit; };
  for (int round = 0; round < 400; ++round) {
    SCOPED_TRACE(round);
    std::vector<Line> lines(1 + below(4));
    for (Line& line : lines) {
      line = {below(40) / 7.0, below(30) / 11.0, 1 + below(6)};
      if (below(3) == 0) line.capacity = line.granule * below(6);
    }
    const uint64_t total = 1 + below(30);
    const std::vector<uint64_t> shares = split(lines, total);
    const double best = brute_force(lines, total);
    ASSERT_EQ(shares.empty(), std::isinf(best));
    if (shares.empty()) continue;

    double end = 0;
    int ragged = 0;
    for (size_t i = 0; i < lines.size(); ++i) {
      EXPECT_LE(shares[i], lines[i].capacity);
      ragged += shares[i] % lines[i].granule != 0;
      end = std::max(end, lines[i].seconds(shares[i]));
    }
    EXPECT_EQ(std::reduce(shares.begin(), shares.end()), total);
    EXPECT_LE(ragged, 1);
    EXPECT_NEAR(end, best, 1e-9);
  }
}

TEST(Splitter, AProcessorThatStartsTooLateGetsNothing) {
  const Line lines[] = {{0, 1}, {200, 0.001}};
  EXPECT_EQ(split(lines, 100), (std::vector<uint64_t>{100, 0}));
}

TEST(Splitter, FitsALineThroughItsSamples) {
  const Line line =
      fit_line({.samples = {{100, 1, 7}, {200, 1, 9}, {800, 1, 21}}, .overhead = 1}, 300);
  EXPECT_NEAR(line.intercept, 6, 1e-9);
  EXPECT_NEAR(line.slope, 0.02, 1e-12);

  const Line guessed = fit_line({.samples = {{100, 1, 8}}, .fixed_part = 0.25}, 50);
  EXPECT_NEAR(guessed.seconds(50), 5, 1e-9);
}

TEST(Splitter, FollowsACurveThatBends) {
  const auto gpu = [](double count) { return std::max(count, 3000.0); };
  Curve flat_at_first;
  for (double count = 250; count <= 16'000; count *= 1.5) {
    flat_at_first.samples.push_back({count, 1, gpu(count)});
  }
  const Curve curves[] = {{.samples = {{12'000, 1, 24'000}}}, flat_at_first};
  EXPECT_NEAR(static_cast<double>(divide(curves, 12'000).shares[1]), 8000, 80);
}

}  // namespace
}  // namespace ferry::schedule
