// TreNet's data processor: turns a window of samples into the inputs of its CNN and its LSTM.
#pragma once

#include <array>

#include "predictor/traces/trend.hpp"

namespace ferry::predictor {

/// The window is cut into segments as long as the horizon, each overlapping half of the last.
inline constexpr size_t segment_stride = horizon / 2;
inline constexpr size_t segments = (window - horizon) / segment_stride + 1;

/// Nothing in the inputs has a unit, so percentages and fractions get the same forecasts.
struct Features {
  /// `samples` is one window.
  explicit Features(Samples samples);

  /// The network's two outputs as a trend, and back.
  Trend decode(float mean, float slope) const;
  std::array<float, 2> encode(Trend trend) const;

  /// The window's mean and standard deviation. The scale is zero only if all samples are.
  double centre = 0;
  double scale = 0;

  /// The samples, less the centre and over the scale.
  std::array<float, window> local{};
  /// Each segment's slope and mean, encoded.
  std::array<float, 2 * segments> trends{};
  /// How much the window varies for its level, which normalising has hidden.
  float roughness = 0;
};

/// A slope is encoded as the rise over this many samples, which gives it about a mean's spread.
inline constexpr double slope_span = horizon / 2.0;

}  // namespace ferry::predictor
