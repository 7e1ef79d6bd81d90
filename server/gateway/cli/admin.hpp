// The commands that set a server up and manage its tokens. They print for a person, throw Error,
// and may run while the server does.
#pragma once

#include "server/access/tokens.hpp"
#include "server/gateway/options.hpp"

namespace ferry {

/// When root manages a service's state, what it writes must belong to the service's user.
void act_as_owner_of(const std::filesystem::path& state);

/// Makes a certificate, unless there is one, and a first token. `hosts` are the names by which
/// devices will reach the server, the usual one first.
void initialise(const ServerOptions& options, const std::vector<std::string>& hosts);
void add_token(const ServerOptions& options, const std::vector<std::string>& hosts,
               const Token& token);
void revoke_token(const ServerOptions& options, const std::string& name);
void list_tokens(const ServerOptions& options);

}  // namespace ferry
