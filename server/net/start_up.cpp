#include "server/net/start_up.hpp"

#include <spdlog/spdlog.h>

#include "server/net/tokens.hpp"
#include "server/sandbox/sandbox.hpp"
#include "vm/support/error.hpp"
#include "vm/support/paths.hpp"
#include "vm/support/process.hpp"

namespace ferry {

namespace fs = std::filesystem;

std::optional<Certificate> load_certificate(const ServerOptions& options) {
  if (!options.guarded()) return std::nullopt;
  if (options.certificate.empty() && !fs::exists(options.certificate_file())) {
    fail("{} has no certificate; run `ferry serve --init`, or give --cert and --key",
         options.access_folder().native());
  }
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

void sweep_drafts(const fs::path& folder) {
  // Another server may share the folder, and be writing the newer ones.
  const auto old = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::path stem = entry.path().stem();
    const bool draft = stem.extension() == ".so" || stem.extension() == ".wasm" ||
                       stem.native().starts_with("ferry-");
    if (draft && entry.last_write_time(gone) < old) fs::remove_all(entry.path(), gone);
  }
}

}  // namespace ferry
