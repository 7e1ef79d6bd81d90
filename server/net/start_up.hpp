// What a server checks and tidies before it listens. Failures throw Error.
#pragma once

#include "server/net/certificate.hpp"
#include "server/net/options.hpp"

namespace ferry {

/// Nothing for a server without TLS and tokens.
std::optional<Certificate> load_certificate(const ServerOptions& options);

struct SandboxCheck {
  bool seccomp = true;
  /// What the kernel lacks and what follows from that, or empty.
  std::string problem;
};

/// Tries the sandbox in a child, and logs a problem, or throws it if the whole is `required`.
SandboxCheck check_sandbox(bool required);

/// Removes what a killed server was writing in a cache's folder.
void sweep_drafts(const std::filesystem::path& folder);

}  // namespace ferry
