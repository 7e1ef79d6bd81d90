// ferry-confine: does the server's risky work, in as much of a sandbox as the kernel has.
//
//   WORK COMPILER ARGUMENTS...   becomes the C compiler
//   --analyse TASK NUMBERS...    analyses its standard input, given a LoopCode's numbers
//   --check                      tries the sandboxes, and tells by its status what is missing
#include <fcntl.h>
#include <sys/prctl.h>

#include <cstdio>
#include <map>
#include <sstream>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/lifeline.hpp"
#include "server/sandbox/analysis.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::sandbox {
namespace {

namespace fs = std::filesystem;

fs::path find_program(const fs::path& name) {
  if (name.has_parent_path()) return name;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  fail("{} is not in PATH", name.native());
}

/// The server's environment may hold secrets.
void prune_environment() {
  std::map<const char*, std::string> kept{{"CCACHE_DISABLE", "1"}};
  for (const char* name : {"PATH", "TMPDIR", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) kept[name] = value;
  }
  ::clearenv();
  for (const auto& [name, value] : kept) ::setenv(name, value.c_str(), 1);
}

bool works(auto&& step) try {
  step();
  return true;
} catch (const Error&) {
  return false;
}

[[noreturn]] void run_compiler(const fs::path& work, char** arguments) {
  const fs::path compiler = fs::absolute(find_program(arguments[0]));
  prune_environment();
  drop_capabilities();
  confine_compiler_files(work, compiler);
  // The server has reported a kernel without seccomp at its start.
  works(confine_compiler_calls);
  ::execv(compiler.c_str(), arguments);
  fail_errno(compiler.native());
}

[[noreturn]] void finish(std::string_view output, int status) {
  std::fwrite(output.data(), 1, output.size(), stdout);
  ::_exit(std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? status : 1);
}

[[noreturn]] void run_analysis(char** arguments) {
  // ferry-opencl starts it through a descriptor, whose number would be its name.
  ::prctl(PR_SET_NAME, "ferry-confine");
  const auto number = [&](int at) { return static_cast<uint32_t>(std::stoul(arguments[at])); };
  const LoopCode code{number(1), number(2), number(3), number(4), number(5)};
  std::vector<uint8_t> module = read_file("/proc/self/fd/0");
  drop_privileges();
  works(confine_worker);
  try {
    finish(analyse(std::move(module), arguments[0], code), 0);
  } catch (const Error& error) {
    finish(error.what(), refused_status);
  }
}

int check() {
  drop_capabilities();
  const bool landlock = confine_compiler_files("/nonexistent", "/proc/self/exe");
  const bool seccomp = works([] {
    confine_compiler_calls();
    confine_worker();
    if (::open("/dev/null", O_RDONLY) >= 0) fail("no effect");
  });
  return (seccomp ? 0 : lacks_seccomp) + (landlock ? 0 : lacks_landlock);
}

}  // namespace
}  // namespace ferry::sandbox

int main(int count, char** arguments) try {
  if (count == 2 && std::string_view(arguments[1]) == "--check") ::_exit(ferry::sandbox::check());
  if (count < 3) ferry::fail("this program is started by `ferry serve`");
  ferry::hold_lifeline();
  if (count == 8 && std::string_view(arguments[1]) == "--analyse") {
    ferry::sandbox::run_analysis(arguments + 2);
  }
  ferry::sandbox::run_compiler(arguments[1], arguments + 2);
} catch (const std::exception& error) {
  std::fprintf(stderr, "ferry-confine: %s\n", error.what());
  return 1;
}
