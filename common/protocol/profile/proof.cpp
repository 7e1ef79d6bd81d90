// Checks a proven footprint's conditions for one call.
#include "common/protocol/profile/proof.hpp"

namespace ferry {

std::optional<std::vector<Range>> proven_ranges(const ProvenFootprint& footprint,
                                                std::span<const Value> arguments, MemoryView memory,
                                                uint32_t stack_pointer, ReadByte old_byte) {
  const CallState call{arguments, memory, stack_pointer, std::move(old_byte)};
  std::vector<Range> ranges;
  ranges.reserve(footprint.ranges.size());
  for (const ProvenRange& proven : footprint.ranges) {
    const std::optional<int64_t> address = proven.address.evaluate_exactly(call);
    const std::optional<int64_t> size = proven.size.evaluate_exactly(call);
    if (!address || !size || *size < 0 || *size > UINT32_MAX) return std::nullopt;
    ranges.push_back(
        {static_cast<uint32_t>(*address), static_cast<uint32_t>(*size), proven.read, proven.write});
    // Its far end would come round to the start of the memory.
    if (ranges.back().end() > uint64_t{UINT32_MAX} + 1) return std::nullopt;
  }
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (!footprint.ranges[i].steady) continue;
    for (const Range& other : ranges) {
      if (other.write && other.offset < ranges[i].end() && ranges[i].offset < other.end()) {
        return std::nullopt;
      }
    }
  }
  return disjoint_ranges(ranges, memory.size());
}

}  // namespace ferry
