// Numbers and times as monitoring tools and spreadsheets write them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ferry::predictor {

std::string lowered(std::string_view text);

/// Empty, or a word such as NaN, null or N/A.
bool is_missing(std::string_view cell);

/// A finite number, with a decimal point or a decimal comma, and perhaps a percent sign.
std::optional<double> parse_number(std::string_view cell);

/// A way to write a date, a time of day, or both.
struct TimeFormat {
  /// As for strptime(3), or empty for a time of day alone.
  std::string_view date;

  /// In seconds. A time of day may have a fraction, AM or PM, and a zone.
  std::optional<double> parse(std::string_view cell) const;
};

/// Some cells fit several, such as 01/02/2024.
std::span<const TimeFormat> time_formats();

}  // namespace ferry::predictor
