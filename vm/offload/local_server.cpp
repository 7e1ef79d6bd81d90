#include "vm/offload/local_server.hpp"

#include "vm/support/error.hpp"
#include "vm/support/paths.hpp"

namespace ferry {

LocalServer::LocalServer() try {
  // A host that links libferry.so is not installed beside Ferry's commands.
  std::filesystem::path program = command_path("ferry-serve");
  if (!std::filesystem::exists(program)) program = program.filename();
  Pipe pipe;
  output_ = std::move(pipe.read_end);
  std::vector<std::string> arguments{program, "--listen", "127.0.0.1:0", "--log", "error"};
  // It serves this one run, even if its state or the environment has been set up for hosting.
  arguments.insert(arguments.end(), {"--insecure", "--forecast=off", "--max-module=256M",
                                     "--quota-call-seconds=2592000"});
  process_.emplace(Command{.arguments = std::move(arguments),
                           .environment = {"FERRY_CLUSTER="},
                           .descriptors = {{pipe.write_end.get(), STDOUT_FILENO}},
                           .own_group = true});
} catch (const Error& error) {
  fail(
      "--server local needs ferry-serve, of the package ferry-server ({}); or give a server's "
      "HOST:PORT",
      error.what());
}

Connection LocalServer::connect() {
  return dial(address(), std::chrono::minutes(1), std::atomic(false));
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
