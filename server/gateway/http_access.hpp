// Who may read the HTTP port, and how much of it.
#pragma once

#include "server/access/tokens.hpp"
#include "server/gateway/options.hpp"
#include "server/status/http_port.hpp"

namespace ferry {

/// `tokens` must outlive the port, and is null for a server without TLS and tokens.
status::HttpOptions http_options(const ServerOptions& options, const TokenStore* tokens);

}  // namespace ferry
