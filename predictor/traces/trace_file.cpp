#include "predictor/traces/trace_file.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "predictor/traces/cells.hpp"
#include "predictor/traces/csv_table.hpp"

namespace ferry::predictor {
namespace {

constexpr size_t max_bytes = 256 << 20;

/// One heading over rows such as 12,5 is one column with decimal commas, unless what stands before
/// the commas only rises, as a time would.
bool has_decimal_commas(const std::vector<Row>& rows) {
  if (rows.empty() || rows.front().cells.size() != 1) return false;
  std::vector<double> wholes;
  for (const Row& row : std::span(rows).subspan(1)) {
    if (row.cells.size() == 1) continue;
    if (row.cells.size() > 2 || !parse_number(row.cells[0] + "." + row.cells[1])) return false;
    wholes.push_back(parse_number(row[0]).value_or(0));
  }
  return !std::ranges::is_sorted(wholes);
}

std::vector<Row> rows_in(std::string_view text, std::optional<char> separator) {
  if (text.find('\0') != std::string_view::npos) {
    fail("line 1: this is not UTF-8 text; export the trace as \"CSV UTF-8\"");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const char chosen = separator.value_or(guess_separator(text));
  std::vector<Row> rows = read_rows(text, chosen);
  return !separator && chosen == ',' && has_decimal_commas(rows) ? read_rows(text, ';') : rows;
}

/// The usual time between readings, which are in order.
double step_of(const std::vector<Reading>& readings) {
  std::vector<double> steps;
  const Reading* repeat = nullptr;
  for (size_t i = 1; i < readings.size(); ++i) {
    if (const double step = readings[i].time - readings[i - 1].time; step > 0) {
      steps.push_back(step);
    } else if (repeat == nullptr) {
      repeat = &readings[i];
    }
  }
  // A few repeat when the clocks go back.
  if (repeat != nullptr && steps.size() * 4 < (readings.size() - 1) * 3) {
    fail(
        "line {}: its time repeats another's, as many do, so the order is ambiguous; export one "
        "machine's load, with exact times or with none",
        repeat->line);
  }
  if (steps.empty()) return 1;
  std::ranges::sort(steps);
  return steps[(steps.size() - 1) / 2];
}

Trace evenly_spaced(Readings readings) {
  std::ranges::sort(readings.rows, {},
                    [](const Reading& row) { return std::pair(row.time, row.line); });
  const double step = step_of(readings.rows);
  Trace trace;
  if (readings.dated) trace.step = step;
  trace.last_line = readings.rows.back().line;
  std::optional<double> last_time;
  for (const Reading& reading : readings.rows) {
    if (!reading.load) continue;
    const double missing = last_time ? std::round((reading.time - *last_time) / step) - 1 : 0;
    if (missing > longest_filled_gap) {
      trace.samples.push_back(NAN);
    } else if (missing > 0) {
      // Interpolation would let a window see what comes after it.
      const float held = trace.samples.back();
      trace.samples.insert(trace.samples.end(), static_cast<size_t>(missing), held);
      trace.filled += static_cast<size_t>(missing);
    }
    trace.samples.push_back(static_cast<float>(*reading.load));
    last_time = reading.time;
  }
  return trace;
}

}  // namespace

Trace parse_trace(const std::string& name, std::string_view text, const TraceFormat& format) try {
  Trace trace = evenly_spaced(readings_in(rows_in(text, format.separator), format.column));
  trace.name = name;
  return trace;
} catch (const Error& error) {
  fail("{}, {}", name, error.what());
}

Trace read_trace(const std::filesystem::path& path, const TraceFormat& format) {
  return parse_trace(path.string(), as_text(read_file(path, max_bytes)), format);
}

std::string to_csv(const Trace& trace) {
  std::string text = "sample,load\n";
  size_t number = 0;
  for (const float sample : trace.samples) {
    if (std::isnan(sample)) {
      number += example_length;
    } else {
      text += fmt::format("{},{:.4f}\n", number++, sample);
    }
  }
  return text;
}

}  // namespace ferry::predictor
