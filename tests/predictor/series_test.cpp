// All of the predictor that does without the network: trends, the simulator, the evaluation's
// protocol and the selector.
#include <gmock/gmock.h>

#include <cmath>

#include "common/base/error.hpp"
#include "predictor/model/evaluation.hpp"
#include "predictor/model/features.hpp"
#include "predictor/model/model_selector.hpp"
#include "predictor/traces/plot.hpp"
#include "predictor/traces/simulator.hpp"

namespace ferry::predictor {
namespace {

/// Sample i is i.
Trace ramp(size_t length) {
  Trace trace{"ramp", {}};
  while (trace.samples.size() < length) trace.samples.push_back(trace.samples.size());
  return trace;
}

TEST(Trend, IsTheLeastSquaresLine) {
  const Trend trend = trend_of(std::vector<float>{1, 3, 2, 6});
  EXPECT_DOUBLE_EQ(trend.mean, 3);
  EXPECT_DOUBLE_EQ(trend.slope, 1.4);
}

TEST(Features, HaveNoUnitAndDecodeWhatTheyEncode) {
  std::vector<float> samples = simulate({.jobs_per_sample = 20}).samples;
  const Features fractions(Samples(samples).first(window));
  for (float& sample : samples) sample *= 100;
  const Features percent(Samples(samples).first(window));
  EXPECT_THAT(percent.local, testing::Pointwise(testing::FloatNear(1e-4), fractions.local));
  EXPECT_THAT(percent.trends, testing::Pointwise(testing::FloatNear(1e-4), fractions.trends));
  EXPECT_NEAR(percent.roughness, fractions.roughness, 1e-4);
  const auto [mean, slope] = percent.encode({40, -2});
  EXPECT_NEAR(percent.decode(mean, slope).mean, 40, 1e-4);
  EXPECT_NEAR(percent.decode(mean, slope).slope, -2, 1e-4);
  EXPECT_EQ(Features(std::vector<float>(window)).decode(3, 3).mean, 0);
}

TEST(Simulator, RatesAreThePapersAndNeverLeap) {
  EXPECT_DOUBLE_EQ(arrival_rate(Pattern::rise, 1), 0.04);
  EXPECT_DOUBLE_EQ(arrival_rate(Pattern::fall, 2.5), 0.09);
  EXPECT_DOUBLE_EQ(arrival_rate(Pattern::peak, 3), 0.14);
  EXPECT_EQ(arrival_rate(Pattern::changing, 0), 0);
  for (const Pattern pattern : {Pattern::rise, Pattern::fall, Pattern::peak, Pattern::changing}) {
    for (int step = 0; step < 5000; ++step) {
      ASSERT_NEAR(arrival_rate(pattern, step / 1e3), arrival_rate(pattern, (step + 1) / 1e3), 4e-4);
    }
  }
}

TEST(Simulator, UtilisationIsArrivalsOverServiceAndASeedFixesIt) {
  const std::vector<float> samples = simulate({Pattern::rise, 3}).samples;
  EXPECT_NEAR(trend_of(Samples(samples).first(64)).mean, 0.04 / service_rate, 0.01);
  EXPECT_NEAR(trend_of(Samples(samples).last(56)).mean, 0.14 / service_rate, 0.02);
  EXPECT_EQ(simulate({Pattern::rise, 3}).samples, samples);
  EXPECT_NE(simulate({Pattern::rise, 4}).samples, samples);
}

TEST(Split, NoTestSampleIsInATrainingExample) {
  const Trace trace = ramp(200);
  const Split split(trace);
  EXPECT_EQ(split.training.back().back(), 139);
  EXPECT_EQ(split.test.front()[window], 140);
  EXPECT_EQ(split.test.back().back(), 199);
  Trace shorter = trace;
  drop_test_part(shorter);
  EXPECT_EQ(Split(shorter).test.back().back(), 139);
  EXPECT_EQ(Split(ramp(58)).training.size(), 1);
  EXPECT_THROW(Split{ramp(57)}, Error);
}

TEST(Split, NoExampleSpansAGap) {
  Trace trace = ramp(100);
  trace.samples[41] = NAN;
  EXPECT_EQ(trace.examples().size(), 2 + 19);
  trace.samples[80] = NAN;
  EXPECT_THROW(trace.latest(), Error);
}

TEST(Evaluation, RatiosAreOfLastValueAndZeroAndJoinGeometrically) {
  const Trace trace = ramp(100);
  const Split split(trace);
  // On this ramp the last value is 4.5 short, and the slope is 1.
  const auto off_by = [&](double mean, double slope) {
    std::vector<Trend> forecasts;
    for (const Samples example : split.test) {
      forecasts.push_back({outcome_of(example).mean + mean, 1 + slope});
    }
    return score(split, forecasts);
  };
  const std::vector<std::vector<Score>> scores = {off_by(4.5, 0.1), off_by(1.125, -0.4)};
  EXPECT_NEAR(*geometric_mean(scores, 0).mean, 0.5, 1e-9);
  EXPECT_NEAR(*geometric_mean(scores, 0).slope, 0.2, 1e-9);
  for (const Score& one : scores[0]) {
    if (one.predictor == "window_mean") EXPECT_NEAR(one.rmse.mean, 20, 1e-9);
    if (one.predictor == "ewma") EXPECT_NEAR(*one.ratios.mean, 1, 1e-9);
    if (one.predictor == "ridge") EXPECT_LT(*one.ratios.mean, 0.5);
  }
}

TEST(Plot, ATitleStaysText) {
  const Trace trace = ramp(example_length);
  const PlotRow row{"<a>&\x01", trace.examples(), {{1, 1}}};
  EXPECT_THAT(plot({&row, 1}), testing::HasSubstr(">&lt;a&gt;&amp;?: mean"));
}

/// Plays a wave to the selector, with forecasts that miss by `error`.
void play(ModelSelector& selector, int samples, double error) {
  const auto wave = [](int index) { return index / 10 % 2 == 0 ? 1.0F : 5.0F; };
  for (int index = 0; index < samples; ++index) {
    selector.add(wave(index));
    std::array<float, horizon> coming{};
    for (size_t i = 0; i < horizon; ++i) coming[i] = wave(index + 1 + static_cast<int>(i));
    selector.offer({trend_of(coming).mean + error, 7});
  }
}

TEST(ModelSelector, UsesWhicheverHasBeenBetterLately) {
  ModelSelector selector;
  play(selector, 20, 0.1);
  EXPECT_FALSE(selector.uses_trenet()) << "too soon to tell";
  play(selector, 100, 0.1);
  EXPECT_EQ(selector.forecast().slope, 7);
  EXPECT_NEAR(*selector.trenet_error(), 0.1, 1e-6);
  play(selector, 40, 10);
  EXPECT_EQ(selector.forecast().slope, 0);
  play(selector, 600, 0.1);
  EXPECT_TRUE(selector.uses_trenet());
  selector.add(1);
  selector.offer({NAN, 0});
  EXPECT_FALSE(selector.uses_trenet()) << "it gave no usable forecast";
}

TEST(ModelSelector, TheEwmaSmoothsNoiseAndFollowsATrend) {
  ModelSelector noisy;
  ModelSelector rising;
  for (int i = 0; i < 400; ++i) {
    noisy.add(i % 2 == 0 ? 3 : 5);
    rising.add(static_cast<float>(i));
  }
  EXPECT_NEAR(noisy.forecast().mean, 4, 0.2);
  EXPECT_NEAR(noisy.next(), 4, 0.2);
  EXPECT_EQ(rising.forecast().mean, 399);
}

}  // namespace
}  // namespace ferry::predictor
