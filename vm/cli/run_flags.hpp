// The command line of `ferry run`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/address.hpp"
#include "ferry/embed.hpp"

namespace ferry::cli {

struct RunFlags {
  std::string module;
  /// What follows the module.
  std::vector<std::string> arguments;
  std::optional<std::string> invoke;
  std::vector<std::string> plugins;
  std::vector<Address> connections;
  /// Lacks the program's arguments and sockets.
  ProgramOptions options;
  /// Writes and prints the report, as far as that was asked for.
  std::function<void(const Report&)> publish;
};

/// Gives nothing if it printed the help instead. Throws UsageError.
std::optional<RunFlags> parse_run_flags(std::vector<std::string> arguments);

}  // namespace ferry::cli
