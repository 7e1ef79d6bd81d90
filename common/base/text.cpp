#include "common/base/text.hpp"

#include <fmt/core.h>

namespace ferry {

std::string printable(std::string_view text) {
  std::string result;
  uint8_t previous = 0;
  for (const char character : text) {
    const auto byte = static_cast<uint8_t>(character);
    // Terminals also obey U+0080 to U+009F, which UTF-8 writes as C2 80 to C2 9F.
    const bool is_high_control = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (is_high_control) result.pop_back();
    if (byte < 0x20 || byte == 0x7f || is_high_control) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
    previous = byte;
  }
  return result;
}

}  // namespace ferry
