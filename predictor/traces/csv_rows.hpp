// Cuts a CSV file into rows and cells, whatever its separator and line ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry::predictor {

struct Row {
  size_t line = 0;
  /// Trimmed, and without the empty ones at the end. There is at least one.
  std::vector<std::string> cells;

  std::string_view operator[](size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

/// The first of tab, semicolon, bar, comma and space that most lines have; or else a semicolon.
char guess_separator(std::string_view text);

/// Leaves out blank rows and rules. Throws Error, beginning "line N: ".
std::vector<Row> read_rows(std::string_view text, char separator);

}  // namespace ferry::predictor
