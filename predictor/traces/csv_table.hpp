// Finds the table among a file's rows, and in it the columns of the load and the time.
#pragma once

#include <optional>

#include "predictor/traces/csv_rows.hpp"

namespace ferry::predictor {

struct Reading {
  size_t line = 0;
  /// In the unit of the file's time column; without one, the row's number.
  double time = 0;
  std::optional<double> load;
};

struct Readings {
  /// In the file's order.
  std::vector<Reading> rows;
  /// Whether the times are known to be seconds.
  bool dated = false;
};

/// `column` is as in TraceFormat. Throws Error, beginning "line N: ".
Readings readings_in(std::vector<Row> rows, const std::string& column);

}  // namespace ferry::predictor
