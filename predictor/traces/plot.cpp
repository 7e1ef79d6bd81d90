#include "predictor/traces/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "predictor/traces/trace.hpp"

namespace ferry::predictor {
namespace {

constexpr size_t most_points = 300;
constexpr int panel_width = 480;
constexpr int panel_height = 190;
constexpr int legend_height = 30;
/// The axes' box within a panel.
constexpr int left = 60;
constexpr int top = 28;
constexpr int width = 400;
constexpr int height = 135;

/// A file's name may be any bytes, and XML takes only some.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~';
    safe += !plain     ? "?"
            : c == '<' ? "&lt;"
            : c == '>' ? "&gt;"
            : c == '&' ? "&amp;"
                       : std::string{c};
  }
  return safe;
}

std::string panel(std::string_view title, const std::vector<double>& actual,
                  const std::vector<double>& predicted) {
  const double least = std::min(std::ranges::min(actual), std::ranges::min(predicted));
  const double most = std::max(std::ranges::max(actual), std::ranges::max(predicted));
  // Grid lines at round numbers.
  const double range = most > least ? most - least : std::max(std::abs(most), 1.0);
  double tick = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {2.0, 2.5, 2.0}) tick *= range / tick > 5 ? factor : 1;
  const double low = std::floor(least / tick);
  const int ticks = std::max(static_cast<int>(std::ceil(most / tick) - low), 1);
  const auto y_of = [&](double value) { return top + height * (1 - (value / tick - low) / ticks); };

  std::string svg = fmt::format("<text x='{}' y='18' class='title'>{}</text>\n", left, title);
  for (int i = 0; i <= ticks; ++i) {
    const double value = (low + i) * tick;
    svg += fmt::format(
        "<path d='M{0} {1:.1f}h{2}' class='grid'/><text x='{3}' y='{1:.1f}' dy='4' "
        "text-anchor='end'>{4:.6g}</text>\n",
        left, y_of(value), width, left - 6, value);
  }
  svg += fmt::format("<text x='{}' y='{}' text-anchor='end'>{} samples</text>\n", left + width,
                     top + height + 15, actual.size());
  for (const std::vector<double>* values : {&actual, &predicted}) {
    svg += fmt::format("<polyline class='{}' points='", values == &actual ? "actual" : "predicted");
    const double step = width / std::max(static_cast<double>(values->size()) - 1, 1.0);
    for (size_t i = 0; i < values->size(); ++i) {
      svg +=
          fmt::format("{:.1f},{:.1f} ", left + step * static_cast<double>(i), y_of((*values)[i]));
    }
    svg += "'/>\n";
  }
  return svg;
}

size_t first_drawn(const std::vector<Samples>& examples) {
  size_t first = examples.size() - 1;
  while (first > 0 && examples.size() - first < most_points &&
         examples[first - 1].data() + 1 == examples[first].data()) {
    --first;
  }
  return first;
}

}  // namespace

std::string plot(std::span<const PlotRow> rows) {
  std::string svg = fmt::format(
      R"(<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}'>
<style>
text {{ font: 11px sans-serif; fill: #444 }} .title {{ font-size: 13px; fill: #111 }}
.grid {{ stroke: #ddd }} .actual, .predicted {{ fill: none; stroke-width: 1.6 }}
.actual {{ stroke: #777 }} .predicted {{ stroke: #d55e00 }}
</style>
<rect width='100%' height='100%' fill='white'/>
<path d='M60 16h24' class='actual'/><text x='90' y='20'>actual</text>
<path d='M150 16h24' class='predicted'/><text x='180' y='20'>predicted by TreNet</text>
)",
      2 * panel_width, legend_height + panel_height * rows.size());
  int y = legend_height;
  for (const PlotRow& row : rows) {
    for (double Trend::* field : {&Trend::mean, &Trend::slope}) {
      std::vector<double> actual;
      std::vector<double> predicted;
      for (size_t i = first_drawn(row.examples); i < row.examples.size(); ++i) {
        actual.push_back(outcome_of(row.examples[i]).*field);
        predicted.push_back(row.predicted[i].*field);
      }
      const bool mean = field == &Trend::mean;
      const std::string title = fmt::format("{}: {} of the next {}", escaped(row.title),
                                            mean ? "mean" : "slope", horizon);
      svg += fmt::format("<g transform='translate({} {})'>\n{}</g>\n", mean ? 0 : panel_width, y,
                         panel(title, actual, predicted));
    }
    y += panel_height;
  }
  return svg + "</svg>\n";
}

}  // namespace ferry::predictor
