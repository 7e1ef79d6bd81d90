// What a server checks before it listens. Failures throw Error.
#pragma once

#include "server/access/certificate.hpp"
#include "server/gateway/options.hpp"

namespace ferry {

/// Of a certificate that --init has made, whose key must be there too.
void check_key(const ServerOptions& options);

/// Nothing for a server without TLS and tokens.
std::optional<Certificate> load_certificate(const ServerOptions& options);

struct SandboxCheck {
  bool seccomp = true;
  /// What the kernel lacks and what follows from that, or empty.
  std::string problem;
};

/// Tries the sandbox in a child, and logs a problem, or throws it if the whole is `required`.
SandboxCheck check_sandbox(bool required);

}  // namespace ferry
