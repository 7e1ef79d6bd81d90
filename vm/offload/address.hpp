// A server's address, and connecting to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "vm/offload/clock.hpp"
#include "vm/support/descriptor.hpp"

namespace ferry {

struct Address {
  std::string host;
  uint16_t port = 0;

  /// From HOST:PORT, where an IPv6 address stands in brackets. Throws Error.
  static Address parse(std::string_view text);
  std::string text() const;
};

struct Connection {
  Descriptor socket;
  bool loopback = false;
};

/// Throws Error on failure, at the deadline, and soon after `stop` is set.
Connection dial(const Address& address, Time deadline, const std::atomic<bool>& stop);

}  // namespace ferry
