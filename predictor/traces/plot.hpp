// Draws what was predicted against what happened, as SVG.
#pragma once

#include <string>
#include <vector>

#include "predictor/traces/trend.hpp"

namespace ferry::predictor {

/// One row of the picture: means on the left and slopes on the right.
struct PlotRow {
  std::string title;
  /// Of one trace, in order, and at least one. Only the last stretch without a gap is drawn, and at
  /// most 300 examples of it.
  std::vector<Samples> examples;
  std::vector<Trend> predicted;
};

std::string plot(std::span<const PlotRow> rows);

}  // namespace ferry::predictor
