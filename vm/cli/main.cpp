// The `ferry` command. `run` and `doctor` are built in; any other verb is a program beside this
// one.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "common/base/paths.hpp"
#include "common/base/usage.hpp"
#include "common/wasm/module.hpp"
#include "vm/cli/doctor.hpp"
#include "vm/cli/run.hpp"

namespace ferry::cli {
namespace {

struct Verb {
  std::string_view name;
  const char* package;
  const char* help;
};

constexpr Verb verbs[] = {
    {"cc", "ferry-tools", "Compile C or C++, with OpenMP, to a module"},
    {"profile", "ferry-tools", "Show which functions can be offloaded, and what they carry"},
    {"run", "ferry", "Run a module, and carry its heavy calls to a server"},
    {"compile", "ferry", "Compile a module to native code ahead of time, for any device"},
    {"serve", "ferry-server", "Be that server"},
    {"calibrate", "ferry-server", "Measure a server's CPU and GPUs, so that it places loops well"},
    {"predict", "ferry-server", "Train and test the model that forecasts a server's load"},
    {"doctor", "ferry", "Check the compilers, the OpenCL devices and the link to a server"}};

void print_usage(std::FILE* stream) {
  std::fputs("Usage: ferry COMMAND [ARGUMENTS]\n\n", stream);
  for (const Verb& verb : verbs) fmt::print(stream, "  {:<11}{}\n", verb.name, verb.help);
  std::fputs(R"(
`ferry COMMAND --help` lists a command's options, and `ferry --version` prints the version.

Examples:
  ferry cc app.c -o app.wasm
  ferry run --server local --explain app.wasm
)",
             stream);
}

[[noreturn]] void refuse(const std::string& name) {
  if (name.ends_with(".wasm")) throw UsageError("to run a module, use `ferry run APP.wasm`");
  if (const Verb* verb = std::ranges::find(verbs, name, &Verb::name); verb != std::end(verbs)) {
    fail("`ferry {}` is not installed here; it is in the package {}", name, verb->package);
  }
  throw UsageError(
      fmt::format("`{0}` is not a command: there is no ferry-{0} beside ferry; see `ferry --help`",
                  printable(name)));
}

int start_sibling(const std::string& verb, std::vector<std::string> arguments) {
  const bool is_word = verb.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos;
  const std::string path = command_path("ferry-" + verb);
  if (!is_word || ::access(path.c_str(), F_OK) != 0) refuse(verb);
  arguments.insert(arguments.begin(), path);
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  ::execv(path.c_str(), pointers.data());
  fail_errno(path);
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    print_usage(stderr);
    return status_usage;
  }
  const std::string verb = arguments[0];
  arguments.erase(arguments.begin());
  if (verb == "run") return run(std::move(arguments));
  if (verb == "doctor") return doctor(std::move(arguments));
  if (verb == "help" && !arguments.empty()) return dispatch({arguments[0], "--help"});
  if (verb == "help" || verb == "--help" || verb == "-h") {
    print_usage(stdout);
    return 0;
  }
  if (verb == "--version") {
    std::puts(version_line);
    return 0;
  }
  return start_sibling(verb, std::move(arguments));
}

}  // namespace
}  // namespace ferry::cli

int main(int count, char** arguments) try {
  return ferry::cli::dispatch({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  return ferry::cli::report_failure("ferry", error);
}
