#include "server/schedule/measurements.hpp"

#include <charconv>
#include <set>

#include "common/base/error.hpp"

namespace ferry::schedule {
namespace {

constexpr uint32_t format_version = 1;

/// Calls `visit` with each column's name and field, in order.
void each_column(auto& version, auto& row, auto&& visit) {
  visit("version", version);
  visit("kernel", row.kernel);
  visit("loop", row.loop);
  visit("size", row.size);
  visit("passes", row.passes);
  visit("place", row.place);
  visit("device", row.processor.name);
  visit("gpu", row.processor.is_gpu);
  visit("units", row.processor.units);
  visit("run_seconds", row.run_seconds);
  visit("transfer_seconds", row.transfer_seconds);
  visit("transfer_bytes", row.transfer_bytes);
  visit("spread", row.spread);
  visit("joules", row.joules);
  visit("energy_measured", row.energy_measured);
  visit("iterations", row.facts.iterations);
  visit("operations", row.facts.operations);
  visit("operations_known", row.facts.operations_known);
  visit("bytes", row.facts.bytes);
  visit("moved_bytes", row.facts.moved_bytes);
  visit("reduces", row.facts.reduces);
  visit("loop_depth", row.facts.code.loop_depth);
  for (size_t i = 0; i < std::size(feature_names); ++i) {
    visit(feature_names[i], row.facts.code.counts[i]);
  }
}

constexpr std::string_view separators = ",;\t";
constexpr std::string_view padding = " \"\r";

std::string text_of(double value) { return fmt::format("{:.5g}", value); }
std::string text_of(std::integral auto value) { return fmt::format("{:d}", value); }
std::string text_of(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c < ' ' || c == '"' || separators.find(c) != separators.npos; },
      ' ');
  return text;
}

std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  while (!line.empty()) {
    std::string_view cell = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
    cell.remove_prefix(std::min(cell.find_first_not_of(padding), cell.size()));
    cells.push_back(cell.substr(0, cell.find_last_not_of(padding) + 1));
  }
  return cells;
}

bool read_cell(std::string_view cell, std::string& field) {
  field = text_of(std::string(cell));
  return !field.empty();
}

template <typename Number>
bool read_cell(std::string_view cell, Number& field) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() ||
      !(value >= 0 && value <= (sizeof(Number) <= 4 ? 4e9 : 1e19))) {
    return false;
  }
  field = static_cast<Number>(value);
  return static_cast<double>(field) == value;
}

/// `marks` gathers the points and commas in the file's numbers. With both, one groups thousands.
Measurement read_row(std::span<const std::string_view> cells, std::span<const size_t> places,
                     size_t number, std::set<char>& marks) {
  auto place = places.begin();
  Measurement row;
  uint32_t version = format_version;
  each_column(version, row, [&]<typename Field>(std::string_view name, Field& field) {
    const std::string_view cell = *place < cells.size() ? cells[*place++] : "";
    for (const char mark : {'.', ','}) {
      if (std::is_arithmetic_v<Field> && cell.find(mark) != cell.npos) marks.insert(mark);
    }
    if (marks.size() > 1) {
      fail(
          "line {}: by {}, numbers have had both points and commas; save them without separators "
          "of thousands",
          number, name);
    }
    if (!read_cell(cell, field)) {
      fail("line {}: {} is missing or not {}", number, name,
           std::is_same_v<Field, bool> ? "0 or 1"
           : std::is_integral_v<Field> ? "a whole number"
                                       : "valid");
    }
    if (version != format_version) fail("line {}: version {} is not known", number, version);
  });
  if (row.run_seconds == 0 || row.joules == 0 || row.facts.iterations < 1 ||
      row.facts.operations < 1 || row.processor.units == 0) {
    fail("line {}: a time, an energy or a count is zero", number);
  }
  return row;
}

/// Where each column is, in the order of each_column.
std::vector<size_t> find_columns(std::span<const std::string_view> header) {
  std::vector<size_t> places;
  const Measurement row;
  each_column(format_version, row, [&](std::string_view name, const auto& /*field*/) {
    const auto found = std::ranges::find_if(header, [&](std::string_view cell) {
      return std::ranges::equal(cell, name, {}, [](unsigned char c) { return std::tolower(c); });
    });
    if (found == header.end()) fail("the first line is not a header with the column {}", name);
    places.push_back(found - header.begin());
  });
  return places;
}

}  // namespace

std::string measurements_header() {
  std::string line;
  const Measurement row;
  each_column(format_version, row, [&](std::string_view name, const auto& /*field*/) {
    line.append(name).push_back(',');
  });
  line.back() = '\n';
  return line;
}

std::string to_csv(const Measurement& measurement) {
  std::string line;
  each_column(format_version, measurement,
              [&](std::string_view /*name*/, const auto& field) { line += text_of(field) + ','; });
  line.back() = '\n';
  return line;
}

std::vector<Measurement> parse_measurements(std::string_view csv) {
  if (csv.starts_with("\xEF\xBB\xBF")) csv.remove_prefix(3);
  std::vector<Measurement> rows;
  std::optional<char> separator;
  std::vector<size_t> places;
  std::set<char> marks;
  for (size_t number = 1; !csv.empty(); ++number) {
    const std::string_view line = csv.substr(0, csv.find_first_of("\r\n"));
    csv.remove_prefix(line.size());
    csv.remove_prefix(csv.starts_with("\r\n") ? 2 : std::min<size_t>(csv.size(), 1));
    if (line.find_first_not_of(",;\t \"") == line.npos) continue;
    if (separator) {
      rows.push_back(read_row(cells_of(line, *separator), places, number, marks));
    } else {
      separator = line[std::min(line.find_first_of(separators), line.size() - 1)];
      places = find_columns(cells_of(line, *separator));
    }
  }
  return rows;
}

}  // namespace ferry::schedule
