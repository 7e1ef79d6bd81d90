#include "server/gateway/start_up.hpp"

#include <spdlog/spdlog.h>

#include "common/base/error.hpp"
#include "common/base/paths.hpp"
#include "common/base/process.hpp"
#include "server/access/tokens.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry {

namespace fs = std::filesystem;

void check_key(const ServerOptions& options) {
  if (options.certificate.empty() && fs::exists(options.certificate_file()) &&
      !fs::exists(options.key_file())) {
    fail(
        "{} is missing; restore it, or remove {} and run `ferry serve --init`, after which the "
        "tokens still hold but devices need the new fingerprint",
        options.key_file().native(), options.certificate_file().native());
  }
}

std::optional<Certificate> load_certificate(const ServerOptions& options) {
  if (!options.guarded()) return std::nullopt;
  if (options.certificate.empty() && !fs::exists(options.certificate_file())) {
    fail("{} has no certificate; run `ferry serve --init`, or give --cert and --key",
         options.access_folder().native());
  }
  check_key(options);
  Certificate certificate(options.certificate_file(), options.key_file());
  if (TokenStore(options.token_folder()).names().empty()) {
    spdlog::warn("no device has a token yet; `ferry serve add-token NAME` adds one");
  }
  return certificate;
}

SandboxCheck check_sandbox(bool required) {
  using sandbox::lacks_landlock;
  using sandbox::lacks_seccomp;
  const Finished tried = run_process({{private_path("ferry-confine"), "--check"}});
  // A kernel that only imitates seccomp may end the child.
  const bool answered = (tried.status & ~(lacks_seccomp | lacks_landlock)) == 0;
  const int lacks = answered ? tried.status : lacks_seccomp | lacks_landlock;
  SandboxCheck check{.seccomp = (lacks & lacks_seccomp) == 0, .problem = {}};
  if (!check.seccomp) check.problem = "without seccomp, workers keep their files and the network";
  if ((lacks & lacks_landlock) != 0) {
    if (!check.problem.empty()) check.problem += "; ";
    check.problem += "without Landlock, the C compiler keeps this user's files";
  }
  if (check.problem.empty()) return check;
  if (required) fail("--require-sandbox: this kernel lacks part of it: {}", check.problem);
  spdlog::warn("this kernel lacks part of the sandbox: {}", check.problem);
  return check;
}

}  // namespace ferry
