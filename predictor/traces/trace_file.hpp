// Reads a trace from a CSV file, as monitoring tools and spreadsheets export them.
#pragma once

#include <filesystem>
#include <optional>

#include "predictor/traces/trace.hpp"

namespace ferry::predictor {

struct TraceFormat {
  /// The load's column: its heading, or its number from 1. Empty finds it.
  std::string column;
  std::optional<char> separator = std::nullopt;
};

/// Up to this many missing samples in a row repeat the one before. More make a gap.
inline constexpr size_t longest_filled_gap = 4;

/// Throws Error with the name, the line and the cause.
Trace parse_trace(const std::string& name, std::string_view text, const TraceFormat& format = {});
Trace read_trace(const std::filesystem::path& path, const TraceFormat& format = {});

/// With a header and a column of sample numbers, which leap at a gap.
std::string to_csv(const Trace& trace);

}  // namespace ferry::predictor
