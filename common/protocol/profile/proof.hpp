// A bound, proven from the bytecode alone, on the bytes that a function touches. The server derives
// it, and the device checks its conditions for each call.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/protocol/profile/profile.hpp"

namespace ferry {

struct ProvenRange {
  Expression address;  ///< Modulo 2^32.
  Expression size;
  bool read = false;
  bool write = false;
  /// Other ranges are computed from these bytes, so the proof holds only if the call has no range
  /// that writes them.
  bool steady = false;
};

struct ProvenFootprint {
  static constexpr size_t max_ranges = 64;
  std::vector<ProvenRange> ranges;
};

/// Throws Error unless `json` is what to_json, in profiler/profiler.hpp, makes of a footprint.
ProvenFootprint parse_footprint(std::string_view json);

/// Ranges (inside `memory`, ascending, disjoint) outside which this call reads and writes nothing,
/// and of which it writes only those marked so. They include its own frames below `stack_pointer`.
/// Nothing if the proof does not hold for these arguments.
std::optional<std::vector<Range>> proven_ranges(const ProvenFootprint& footprint,
                                                std::span<const Value> arguments, MemoryView memory,
                                                uint32_t stack_pointer, ReadByte old_byte = {});

}  // namespace ferry
