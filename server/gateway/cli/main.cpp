// ferry serve: runs the server, or one of the commands that manage it.
#include <sys/resource.h>

#include <csignal>

#include "common/base/checklist.hpp"
#include "server/gateway/acceptor.hpp"
#include "server/gateway/cli/admin.hpp"
#include "server/gateway/cli/diagnosis.hpp"
#include "server/gateway/cli/flags.hpp"
#include "server/state_folder.hpp"

namespace ferry {
namespace {

/// Each connected device costs the gateway a few descriptors.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void run(const Invocation& invocation) {
  const ServerOptions& options = invocation.options;
  std::signal(SIGPIPE, SIG_IGN);
  if (invocation.verb != Invocation::Verb::serve) act_as_owner_of(options.state);
  switch (invocation.verb) {
    case Invocation::Verb::init:
      return initialise(options, invocation.hosts);
    case Invocation::Verb::add_token:
      return add_token(options, invocation.hosts, invocation.token);
    case Invocation::Verb::revoke_token:
      return revoke_token(options, invocation.token.name);
    case Invocation::Verb::list_tokens:
      return list_tokens(options);
    case Invocation::Verb::serve:
      check_state(options.state);
      start_log(invocation.log_level, invocation.log_format);
      raise_descriptor_limit();
      serve(options);
  }
}

}  // namespace
}  // namespace ferry

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words == std::vector<std::string>{ferry::cli::diagnose_flag}) return ferry::diagnose();
  if (const auto invocation = ferry::parse_flags(words)) ferry::run(*invocation);
  if (std::fflush(stdout) != 0) ferry::fail_errno("cannot write to standard output");
  return 0;
} catch (const std::exception& error) {
  return ferry::cli::report_failure("ferry serve", error);
}
