// Writes the numbers and sized parts of WebAssembly's binary format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ferry {

inline void append_bytes(std::vector<uint8_t>& output, std::span<const uint8_t> bytes) {
  output.insert(output.end(), bytes.begin(), bytes.end());
}

/// As unsigned LEB128.
inline void append_number(std::vector<uint8_t>& output, size_t number) {
  for (; number >= 0x80; number >>= 7) output.push_back(static_cast<uint8_t>(number | 0x80));
  output.push_back(static_cast<uint8_t>(number));
}

/// With their length before them.
inline void append_sized(std::vector<uint8_t>& output, std::span<const uint8_t> bytes) {
  append_number(output, bytes.size());
  append_bytes(output, bytes);
}

}  // namespace ferry
