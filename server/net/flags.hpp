// The command line of `ferry serve`, and its configuration file.
#pragma once

#include <variant>

#include "server/net/log.hpp"
#include "server/net/options.hpp"
#include "server/net/tokens.hpp"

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

/// After --help or wrong usage, which it prints, gives the status to exit with.
std::variant<Invocation, int> parse_flags(int count, char** arguments);

}  // namespace ferry
