#include "predictor/traces/csv_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "predictor/traces/cells.hpp"

namespace ferry::predictor {
namespace {

/// A column's kind is judged by this many rows, spread over the file.
constexpr size_t judged_rows = 200;
constexpr double highest_load = 1e12;
constexpr double day = 86400;

/// A cell in a message.
std::string in_quotes(std::string_view cell) {
  size_t length = std::min<size_t>(cell.size(), 40);
  // Not in the middle of a UTF-8 character.
  while (length > 0 && length < cell.size() && (cell[length] & 0xc0) == 0x80) --length;
  return fmt::format("\"{}{}\"", printable(cell.substr(0, length)),
                     length < cell.size() ? "..." : "");
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string lower = lowered(text);
  return std::ranges::any_of(words, [&](auto word) { return lower.find(word) != lower.npos; });
}

bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }

bool is_time(std::string_view cell) {
  return std::ranges::any_of(time_formats(),
                             [&](auto& format) { return format.parse(cell).has_value(); });
}

/// A comment, or a line that a tool or a person has put under the table.
bool is_remark(const Row& row) {
  const std::string first = lowered(row[0]);
  if (first.starts_with('#')) return !is_missing(first) && !first.ends_with('!');
  constexpr std::string_view words[] = {"total", "sum", "average", "mean", "min", "max"};
  return std::ranges::any_of(words, [&](auto word) {
    return first.starts_with(word) && first.find_first_of("0123456789") == first.npos;
  });
}

class Table {
 public:
  explicit Table(std::vector<Row> rows) : rows_(std::move(rows)) {
    judge_columns();
    auto first = std::ranges::find_if(rows_, [&](const Row& row) { return is_data(row); });
    if (first == rows_.end()) {
      fail("line {}: there is no column of numbers; the last row begins {}", rows_.back().line,
           in_quotes(rows_.back()[0]));
    }
    if (first != rows_.begin() && is_spoiled_data(*(first - 1))) --first;
    // Titles are narrower than headings.
    for (auto row = first; row != rows_.begin() && (row - 1)->cells.size() > numbers_.back();) {
      headings_.push_back(*--row);
    }
    rows_.erase(rows_.begin(), first);
    std::erase_if(rows_, [&](const Row& row) {
      return (is_remark(row) && row[0] != judged_label_) ||
             std::ranges::find(headings_, row.cells, &Row::cells) != headings_.end();
    });
  }

  Readings read(const std::string& wanted) {
    if (wanted.empty()) find_counter(std::nullopt);
    const size_t column = wanted.empty() ? guess_load_column() : find_column(wanted);
    if (!wanted.empty()) find_counter(column);
    check_decimal_marks(column);
    Readings readings{{}, !times_.empty()};
    const std::vector<double> times = read_times();
    for (const Row& row : rows_) {
      if (row.cells.size() > width_ && is_number(row[width_]) && column + 1 == width_ &&
          (headings_.empty() || headings_.front().cells.size() <= width_)) {
        fail("line {}: it has {} cells, and the rows around it {}", row.line, row.cells.size(),
             width_);
      }
      readings.rows.push_back({row.line, times[readings.rows.size()], read_load(row, column)});
    }
    return readings;
  }

 private:
  /// Whether most of the column's cells, of those that hold anything, pass the test.
  bool mostly(size_t column, bool (*test)(std::string_view)) const {
    int votes = 0;
    // The first rows may be titles, so ties go to the last.
    for (size_t i = 0; i < rows_.size(); i += rows_.size() / judged_rows + 1) {
      const std::string_view cell = rows_[rows_.size() - 1 - i][column];
      if (!is_missing(cell)) votes += (test(cell) ? 2 : -2) + (i == 0 && test(cell) ? 1 : 0);
    }
    return votes > 0;
  }

  void judge_columns() {
    std::vector<size_t> widths;
    for (const Row& row : rows_) widths.push_back(row.cells.size());
    std::ranges::sort(widths);
    width_ = widths[widths.size() * 9 / 10];
    for (size_t column = 0; column < width_; ++column) {
      if (mostly(column, is_number)) {
        numbers_.push_back(column);
      } else if (mostly(column, is_time) && (times_.empty() || times_ == std::vector{column - 1})) {
        times_.push_back(column);
      }
    }
    // Two columns make one time only if they are a date and a time of day.
    const Row& middle = rows_[rows_.size() / 2];
    if (times_.size() == 2 && !is_time(time_cell(middle))) times_.pop_back();
    judged_label_ = middle[0];
  }

  bool is_data(const Row& row) const {
    if (row[0].starts_with('#')) return false;
    if (!times_.empty()) return !numbers_.empty() && is_time(time_cell(row));
    const auto holds_number = [&](size_t column) { return is_number(row[column]); };
    const auto fits = [&](size_t column) {
      return holds_number(column) || is_missing(row[column]);
    };
    return row.cells.size() >= width_ && std::ranges::any_of(numbers_, holds_number) &&
           std::ranges::all_of(numbers_, fits);
  }

  /// Whether the row above the first good one is a bad reading, and no heading.
  bool is_spoiled_data(const Row& row) const {
    if (!times_.empty() || is_remark(row)) return false;
    if (width_ > 1) return numbers_.front() == 0 && is_number(row[0]);
    const std::string cell = lowered(row[0]);
    return cell == "inf" || cell == "infinity" || cell.starts_with('#') ||
           (cell.find('.') != cell.npos && is_number(cell.substr(cell.rfind(' ') + 1)));
  }

  std::string time_cell(const Row& row) const {
    return times_.size() == 1 ? std::string(row[times_[0]])
                              : fmt::format("{} {}", row[times_[0]], row[times_[1]]);
  }

  bool headed(size_t column, std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(headings_, [&](auto& row) { return mentions(row[column], words); });
  }

  bool named_like_load(size_t column) const {
    return headed(column, {"cpu", "load", "util", "usage", "value", "busy"});
  }

  /// By its heading, or as seconds since 1970.
  bool looks_like_time(size_t column) const {
    return !named_like_load(column) && counts(column) &&
           (headed(column, {"time", "date", "epoch", "sample"}) ||
            parse_number(rows_.back()[column]) > 1e9);
  }

  /// Whether the numbers only rise or only fall.
  bool counts(size_t column) const {
    std::vector<double> values;
    for (const Row& row : rows_) {
      if (const auto value = parse_number(row[column])) values.push_back(*value);
    }
    return values.size() > 1 && values.front() != values.back() &&
           (std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater()));
  }

  /// Sets aside the columns that number the rows or give the time as a number.
  void find_counter(std::optional<size_t> load) {
    for (const size_t column : std::vector(numbers_)) {
      const bool named = headed(column, {"time", "date", "epoch"});
      if (column == load || (!load && numbers_.size() == 1) || named_like_load(column)) continue;
      if (!named && !counts(column)) continue;
      if (named && !counts(column) && !headed(column, {"stamp", "epoch"})) continue;
      if (!counter_ || named) counter_ = column;
      std::erase(numbers_, column);
    }
  }

  std::string describe(std::span<const size_t> columns) const {
    std::vector<std::string> names;
    for (const size_t column : columns.first(std::min<size_t>(columns.size(), 12))) {
      names.push_back(headings_.empty() ? fmt::format("{}", column + 1)
                                        : fmt::format("{} ({})", column + 1,
                                                      in_quotes(headings_.front()[column])));
    }
    return fmt::format("{}{}", fmt::join(names, ", "), columns.size() > 12 ? ", ..." : "");
  }

  size_t heading_line() const { return (headings_.empty() ? rows_ : headings_).front().line; }

  size_t guess_load_column() const {
    std::vector<size_t> likely = numbers_;
    if (likely.size() > 1) std::erase_if(likely, [&](size_t c) { return !named_like_load(c); });
    if (likely.size() == 1 && looks_like_time(likely[0])) {
      fail("line {}: there are times but no loads; --column overrules that", heading_line());
    }
    if (likely.size() == 1) return likely[0];
    fail("line {}: it is ambiguous which column is the load: {}; choose one with --column{}",
         heading_line(), describe(numbers_),
         headings_.empty() && width_ == 2 ? ", or give --separator ';' if commas are decimal" : "");
  }

  size_t find_column(const std::string& wanted) const {
    for (size_t column = 0; column < width_; ++column) {
      const auto names_it = [&](const Row& row) { return lowered(row[column]) == lowered(wanted); };
      if (std::ranges::any_of(headings_, names_it)) return column;
    }
    for (size_t column = 0; column < width_; ++column) {
      if (wanted == std::to_string(column + 1)) return column;
    }
    fail("line {}: there is no column {}; those with numbers are {}", heading_line(),
         in_quotes(wanted), describe(numbers_));
  }

  /// A comma in a number is a decimal comma, unless the column gives reason to doubt it.
  void check_decimal_marks(size_t column) const {
    const Row* with_comma = nullptr;
    bool point = false;
    bool surely_decimal = false;
    bool hundreds = false;
    for (const Row& row : rows_) {
      const std::string_view cell = row[column];
      if (!is_number(cell)) continue;
      point |= cell.find('.') != cell.npos;
      const size_t comma = cell.find(',');
      hundreds |= comma == cell.npos && *parse_number(cell) > 100;
      if (comma == cell.npos) continue;
      if (with_comma == nullptr) with_comma = &row;
      surely_decimal |= cell.starts_with('0') || cell.find_last_of("0123456789") != comma + 3;
    }
    if (with_comma != nullptr && (point || (hundreds && !surely_decimal))) {
      fail(
          "line {}: the comma in {} is ambiguous; write the numbers with one kind of decimal mark "
          "and without thousands separators",
          with_comma->line, in_quotes((*with_comma)[column]));
    }
  }

  static std::optional<double> read_load(const Row& row, size_t column) {
    if (is_missing(row[column])) return std::nullopt;
    const std::optional<double> load = parse_number(row[column]);
    if (!load) fail("line {}: {} is not a number", row.line, in_quotes(row[column]));
    if (*load < 0 || *load > highest_load) {
      fail("line {}: {} is not a load from 0 to {:g}; leave the cell empty if it is missing",
           row.line, in_quotes(row[column]), highest_load);
    }
    return load;
  }

  std::vector<double> read_times() const {
    if (!times_.empty()) return read_dates();
    std::vector<double> times;
    for (const Row& row : rows_) {
      const auto time = counter_ ? parse_number(row[*counter_]) : static_cast<double>(times.size());
      if (!time) fail("line {}: {} is not a time", row.line, in_quotes(row[*counter_]));
      times.push_back(*time);
    }
    return times;
  }

  /// Of the formats that fit every row, the right one leaves the fewest gaps: read with the month
  /// first, 01/02 and 02/02 are a month apart.
  std::vector<double> read_dates() const {
    std::vector<double> best;
    size_t furthest = 0;
    const auto span = [](auto& times) { return std::ranges::max(times) - std::ranges::min(times); };
    for (const TimeFormat& format : time_formats()) {
      std::vector<double> times;
      for (const Row& row : rows_) {
        std::optional<double> time = format.parse(time_cell(row));
        if (!time) break;
        // A time of day alone is on the day that puts it nearest to the one before.
        if (format.date.empty() && !times.empty()) {
          *time += day * std::round((times.back() - *time) / day);
        }
        times.push_back(*time);
      }
      furthest = std::max(furthest, times.size());
      if (times.size() == rows_.size() && (best.empty() || span(times) < span(best))) best = times;
    }
    if (!best.empty()) return best;
    fail("line {}: {} is not a time like those before it", rows_[furthest].line,
         in_quotes(time_cell(rows_[furthest])));
  }

  std::vector<Row> rows_;
  /// The nearest to the data first.
  std::vector<Row> headings_;
  size_t width_ = 0;
  std::vector<size_t> numbers_;
  /// One column, or a date's and a time of day's.
  std::vector<size_t> times_;
  std::optional<size_t> counter_;
  /// A typical first cell, which is no remark even if it looks like one.
  std::string judged_label_;
};

}  // namespace

Readings readings_in(std::vector<Row> rows, const std::string& column) {
  if (rows.empty()) fail("line 1: the file is empty");
  return Table(std::move(rows)).read(column);
}

}  // namespace ferry::predictor
