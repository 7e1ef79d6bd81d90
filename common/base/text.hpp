// Bytes as text, and text that is safe to show.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ferry {

inline std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const uint8_t> as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

/// `text` with its control characters escaped, so that it is safe in a log or on a terminal.
std::string printable(std::string_view text);

}  // namespace ferry
