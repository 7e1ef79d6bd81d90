// Accepts devices, gives each a thread of its own, and drains them at the end.
#pragma once

#include "server/gateway/options.hpp"

namespace ferry {

/// Prints "listening on HOST:PORT", and serves until SIGINT or SIGTERM. Calls that have begun may
/// then finish, and the process ends. Throws if it cannot start.
[[noreturn]] void serve(const ServerOptions& options);

}  // namespace ferry
