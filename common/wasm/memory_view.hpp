// A guest's memory, for those who read it at addresses that the guest chooses.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>

namespace ferry {

struct MemoryView : std::span<const uint8_t> {
  MemoryView() = default;
  template <std::convertible_to<std::span<const uint8_t>> Bytes>
  MemoryView(const Bytes& bytes, uint32_t guard = 0) : span(bytes), null_guard(guard) {}

  /// So many of the first bytes must not be read.
  uint32_t null_guard = 0;
};

}  // namespace ferry
