// The private server of `--server local`.
#pragma once

#include <optional>
#include <string>

#include "common/base/process.hpp"
#include "common/protocol/dialer.hpp"

namespace ferry {

/// It listens on nothing, and gets its connections from this object alone, over a socket that it
/// inherits. It ends with this object or the thread that made it.
class LocalServer {
 public:
  /// Throws Error if `ferry serve` is not installed. Any other failure is left to `connect`.
  LocalServer();

  /// Waits until the server is ready. Throws Error if it has failed, and soon after `stop` is set.
  Connection connect(const std::atomic<bool>& stop);

 private:
  void start();
  void await_ready(const std::atomic<bool>& stop);

  /// The server's standard output, until it has printed the line that says it is ready.
  Descriptor output_;
  Descriptor connections_;
  std::optional<Process> process_;
  std::string start_problem_;
};

}  // namespace ferry
