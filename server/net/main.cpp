// ferry serve: runs the server, or one of the commands that manage it.
#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include "server/net/admin.hpp"
#include "server/net/flags.hpp"
#include "server/net/front_door.hpp"

namespace ferry {
namespace {

/// Each connected device costs the front door a few descriptors.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void run(const Invocation& invocation) {
  using Verb = Invocation::Verb;
  const ServerOptions& options = invocation.options;
  if (invocation.verb != Verb::serve) act_as_owner_of(options.state);
  switch (invocation.verb) {
    case Verb::init:
      return initialise(options, invocation.hosts);
    case Verb::add_token:
      return add_token(options, invocation.hosts, invocation.token);
    case Verb::revoke_token:
      return revoke_token(options, invocation.token.name);
    case Verb::list_tokens:
      return list_tokens(options);
    case Verb::serve:
      start_log(invocation.log_level, invocation.log_format);
      std::signal(SIGPIPE, SIG_IGN);
      raise_descriptor_limit();
      serve(options);
  }
}

}  // namespace
}  // namespace ferry

int main(int count, char** arguments) try {
  const auto parsed = ferry::parse_flags(count, arguments);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  ferry::run(std::get<ferry::Invocation>(parsed));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "ferry serve: " << error.what() << "\n";
  return 1;
}
