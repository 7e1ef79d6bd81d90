#include "predictor/traces/cells.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>

namespace ferry::predictor {
namespace {

constexpr TimeFormat formats[] = {{"%Y-%m-%d"}, {"%Y/%m/%d"},  {"%m/%d/%Y"}, {"%d/%m/%Y"},
                                  {"%d.%m.%Y"}, {"%d-%m-%Y"},  {"%m-%d-%Y"}, {"%d-%b-%Y"},
                                  {"%d %b %Y"}, {"%b %d, %Y"}, {"%b %d %Y"}, {""}};

/// Moves `text` past what fits the format, if it does.
bool take(const char*& text, const char* format, std::tm& time) {
  std::tm changed = time;
  const char* rest = ::strptime(text, format, &changed);
  if (rest == nullptr) return false;
  text = rest;
  time = changed;
  return true;
}

/// The seconds since midnight, in UTC if a zone is given.
std::optional<double> parse_clock(const char* text) {
  std::tm time{};
  if (!take(text, "%H:%M:%S", time) && !take(text, "%H:%M", time)) return std::nullopt;
  double seconds = time.tm_min * 60 + time.tm_sec;
  if (*text == '.' || *text == ',') {
    for (double place = 0.1; std::isdigit(static_cast<unsigned char>(*++text)) != 0; place /= 10) {
      seconds += (*text - '0') * place;
    }
  }
  if (take(text, " AM", time)) time.tm_hour %= 12;
  if (take(text, " PM", time)) time.tm_hour = time.tm_hour % 12 + 12;
  take(text, " %z", time);
  text += std::strspn(text, " ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (*text != '\0') return std::nullopt;
  return seconds + time.tm_hour * 3600 - static_cast<double>(time.tm_gmtoff);
}

}  // namespace

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool is_missing(std::string_view cell) {
  constexpr std::string_view words[] = {"",    "-",    "nan",  "-nan", "na",
                                        "n/a", "#n/a", "null", "none", "undefined"};
  return std::ranges::find(words, lowered(cell)) != std::end(words);
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+')) cell.remove_prefix(1);
  if (cell.ends_with('%')) cell = cell.substr(0, cell.find_last_not_of("% \xc2\xa0") + 1);
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<double> TimeFormat::parse(std::string_view cell) const {
  const std::string copy(cell);
  const char* text = copy.c_str();
  if (date.empty()) return parse_clock(text);
  std::tm day{};
  if (!take(text, date.data(), day)) return std::nullopt;
  // Spreadsheets write years with two digits.
  if (day.tm_year < 100 - 1900) day.tm_year += 2000;
  const std::optional<double> clock =
      *text == '\0' ? 0 : parse_clock(text + std::strspn(text, "T, "));
  if (!clock) return std::nullopt;
  return static_cast<double>(::timegm(&day)) + *clock;
}

std::span<const TimeFormat> time_formats() { return formats; }

}  // namespace ferry::predictor
