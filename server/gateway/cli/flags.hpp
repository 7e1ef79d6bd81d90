// The command line of `ferry serve`, and its configuration file.
#pragma once

#include <optional>

#include "server/access/tokens.hpp"
#include "server/gateway/log.hpp"
#include "server/gateway/options.hpp"

namespace ferry {

struct Invocation {
  enum class Verb : uint8_t { serve, init, add_token, revoke_token, list_tokens };

  Verb verb = Verb::serve;
  ServerOptions options;
  std::string log_level = "info";
  LogFormat log_format = LogFormat::text;
  /// The names by which devices reach the server, so far as they are given.
  std::vector<std::string> hosts;
  /// The one to add or revoke.
  Token token;
};

/// Gives nothing if it printed the help or the version instead. Throws UsageError.
std::optional<Invocation> parse_flags(std::vector<std::string> arguments);

}  // namespace ferry
