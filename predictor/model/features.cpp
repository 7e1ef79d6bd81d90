#include "predictor/model/features.hpp"

#include <algorithm>
#include <cmath>

namespace ferry::predictor {

Features::Features(Samples samples) : centre(trend_of(samples).mean) {
  double squares = 0;
  for (const float sample : samples) squares += (sample - centre) * (sample - centre);
  scale = std::max(std::sqrt(squares / window), std::abs(centre) * 1e-4);
  if (scale == 0) return;
  std::ranges::transform(samples, local.begin(),
                         [&](float sample) { return (sample - centre) / scale; });
  for (size_t i = 0; i < segments; ++i) {
    std::ranges::copy(encode(trend_of(samples.subspan(i * segment_stride, horizon))),
                      &trends[2 * i]);
  }
  roughness = static_cast<float>(std::log(scale / (std::abs(centre) + scale)) + 2.5);
}

Trend Features::decode(float mean, float slope) const {
  return {std::max(centre + mean * scale, 0.0), slope * scale / slope_span};
}

std::array<float, 2> Features::encode(Trend trend) const {
  if (scale == 0) return {};
  return {static_cast<float>((trend.mean - centre) / scale),
          static_cast<float>(trend.slope * slope_span / scale)};
}

}  // namespace ferry::predictor
