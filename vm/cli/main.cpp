// The `ferry` command. `run` is built in; any other verb is a program beside this one.
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "vm/cli/run.hpp"
#include "vm/module/module.hpp"
#include "vm/support/paths.hpp"

namespace ferry::cli {
namespace {

constexpr const char* usage = R"(Usage: ferry COMMAND [ARGUMENTS]

  cc        Compile C or C++, with OpenMP, to a module
  predict   Train and test the model that forecasts a server's load
  profile   Show which functions of a module can be offloaded, and what they carry
  run       Run a module, and carry its heavy calls to a server
  serve     Be that server
  calibrate Measure a server's CPU and GPUs, so that it places loops well

`ferry COMMAND --help` lists a command's options.
)";

int start_sibling(const std::string& verb, std::vector<std::string> arguments) {
  const bool is_word = verb.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos;
  const std::string path = command_path("ferry-" + verb);
  if (!is_word || ::access(path.c_str(), F_OK) != 0) {
    if (verb.ends_with(".wasm")) throw UsageError("to run a module, use `ferry run APP.wasm`");
    throw UsageError(
        fmt::format("`{0}` is not a command here: there is no ferry-{0} beside ferry; "
                    "see `ferry --help`",
                    printable(verb)));
  }
  arguments.insert(arguments.begin(), path);
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  ::execv(path.c_str(), pointers.data());
  fail_errno(path);
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    std::fputs(usage, stderr);
    return status_usage;
  }
  const std::string verb = arguments[0];
  arguments.erase(arguments.begin());
  if (verb == "run") return run(std::move(arguments));
  if (verb == "help" && !arguments.empty()) return dispatch({arguments[0], "--help"});
  if (verb == "help" || verb == "--help" || verb == "-h") {
    std::fputs(usage, stdout);
    return 0;
  }
  if (verb == "--version") {
    std::puts("ferry " FERRY_VERSION);
    return 0;
  }
  return start_sibling(verb, std::move(arguments));
}

}  // namespace
}  // namespace ferry::cli

int main(int argc, char** argv) {
  using namespace ferry::cli;
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ferry: %s\n", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? status_usage : status_failed;
  }
}
