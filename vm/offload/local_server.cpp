#include "vm/offload/local_server.hpp"

#include <fcntl.h>

#include "vm/support/error.hpp"
#include "vm/support/paths.hpp"

namespace ferry {

LocalServer::LocalServer() {
  const std::filesystem::path program = command_path("ferry-serve");
  if (!std::filesystem::exists(program)) {
    fail("--server local needs {}, which a device-only build lacks; give a server's HOST:PORT",
         program.string());
  }
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) fail_errno("pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  std::vector<std::string> arguments{program, "--listen", "127.0.0.1:0", "--log", "error"};
  // It serves this one run, even if its state has been set up for hosting.
  arguments.insert(arguments.end(), {"--insecure", "--forecast=off", "--max-module=256M",
                                     "--quota-call-seconds=2592000"});
  process_.emplace(Command{.arguments = std::move(arguments),
                           .descriptors = {{theirs.get(), STDOUT_FILENO}},
                           .own_group = true});
}

Address LocalServer::address() {
  if (address_) return *address_;
  std::string line;
  for (char next = 0; next != '\n'; line += next) {
    if (TEMP_FAILURE_RETRY(::read(output_.get(), &next, 1)) != 1) fail("the server did not start");
  }
  line.pop_back();
  return *(address_ = Address::parse(line.substr(line.rfind(' ') + 1)));
}

}  // namespace ferry
