// A server's address.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

struct Address {
  std::string host;
  uint16_t port = 0;

  /// From HOST:PORT, where an IPv6 address stands in brackets. Throws Error.
  static Address parse(std::string_view text);
  std::string text() const;
};

}  // namespace ferry
