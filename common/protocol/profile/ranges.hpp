// Lists of byte ranges.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ferry {

struct Range {
  uint32_t offset = 0;
  uint32_t size = 0;
  bool read = false;
  bool write = false;

  uint64_t end() const { return uint64_t{offset} + size; }
  bool operator==(const Range&) const = default;
};

/// The bytes of `ranges` that lie below `limit`: ascending, disjoint and not empty, each byte with
/// every kind of access that some range gave it.
std::vector<Range> disjoint_ranges(std::span<const Range> ranges, uint64_t limit);

}  // namespace ferry
