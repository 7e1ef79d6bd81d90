#include "predictor/traces/csv_rows.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "common/base/error.hpp"

namespace ferry::predictor {
namespace {

constexpr size_t max_columns = 4096;
constexpr size_t max_cells = 20'000'000;

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {" ", "\t", "\xc2\xa0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

/// Takes libcsv's callbacks, through which nothing may be thrown.
struct Collector {
  static void on_cell(void* bytes, size_t size, void* self) {
    auto& collector = *static_cast<Collector*>(self);
    const std::string_view cell = trimmed({static_cast<const char*>(bytes), size});
    if (cell.empty() && collector.separator == ' ') return;
    collector.too_wide |= collector.row.cells.size() == max_columns;
    if (!collector.too_wide) collector.row.cells.emplace_back(cell);
  }

  static void on_row(int, void* self) {
    auto& collector = *static_cast<Collector*>(self);
    Row row = std::exchange(collector.row, {});
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    const auto is_rule = [](const std::string& cell) {
      return cell.size() != 1 && cell.find_first_not_of("-=_") == std::string::npos;
    };
    if (std::ranges::all_of(row.cells, is_rule)) return;
    row.line = collector.line;
    collector.cells += row.cells.size();
    collector.rows.push_back(std::move(row));
  }

  char separator;
  size_t line = 0;
  size_t cells = 0;
  bool too_wide = false;
  Row row = {};
  std::vector<Row> rows = {};
};

/// With its line end, which may be LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
  if (text.substr(length - 1).starts_with("\r\n")) ++length;
  const std::string_view line = text.substr(0, length);
  text.remove_prefix(length);
  return line;
}

}  // namespace

char guess_separator(std::string_view text) {
  // Only lines with a digit have a say, since titles may hold anything.
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() < 500) {
    const std::string_view line = take_line(text);
    if (line.find_first_of("0123456789") != std::string_view::npos) lines.push_back(trimmed(line));
  }
  for (const char separator : {'\t', ';', '|', ','}) {
    const auto has_it = [&](std::string_view line) {
      return line.find(separator) < line.find_last_not_of("\r\n\t ") + (separator == '\t' ? 0 : 1);
    };
    if (std::ranges::count_if(lines, has_it) * 2 > std::ssize(lines)) return separator;
  }
  const auto has_space = [](std::string_view line) {
    return line.find(' ') < line.find_last_of("0123456789");
  };
  return std::ranges::count_if(lines, has_space) * 2 > std::ssize(lines) ? ' ' : ';';
}

std::vector<Row> read_rows(std::string_view text, char separator) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, 1 << 16);
  Collector collector{separator};
  size_t open_since = 0;
  const auto parse = [&](std::string_view bytes) {
    csv_parse(&parser, bytes.data(), bytes.size(), Collector::on_cell, Collector::on_row,
              &collector);
  };
  while (!text.empty()) {
    ++collector.line;
    const std::string_view line = take_line(text);
    parse(line);
    if (text.empty()) parse("\n");
    if (collector.too_wide) fail("line {}: more than {} columns", collector.line, max_columns);
    if (collector.cells > max_cells) fail("line {}: more than {} cells", collector.line, max_cells);
    if (parser.quoted == 0) {
      open_since = 0;
    } else if (open_since == 0) {
      open_since = collector.line;
    }
  }
  if (open_since != 0) fail("line {}: a quotation mark is never closed", open_since);
  return std::move(collector.rows);
}

}  // namespace ferry::predictor
