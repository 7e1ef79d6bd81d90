// The private server of `--server local`.
#pragma once

#include <optional>

#include "vm/offload/dialer.hpp"
#include "vm/support/process.hpp"

namespace ferry {

/// It listens on a free loopback port, and ends with this object or the thread that made it.
class LocalServer {
 public:
  /// Throws Error if `ferry serve` is not installed.
  LocalServer();

  /// Waits until the server listens. Throws Error if it does not.
  Connection connect();

 private:
  Address address();

  Descriptor output_;
  std::optional<Process> process_;
  std::optional<Address> address_;
};

}  // namespace ferry
