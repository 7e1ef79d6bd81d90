#include "translator/cli/launcher.hpp"

#include <algorithm>
#include <fstream>

#include "common/base/environment.hpp"
#include "common/base/lifeline.hpp"

namespace ferry {
namespace {

constexpr const char* launcher_variable = "FERRY_COMPILE_LAUNCHER";
/// A compiler's own code and libraries take address space, but little memory.
constexpr uint64_t compiler_code_bytes = 768 << 20;
/// Time is limited on the processor. At idle priority, any time may pass on the clock.
constexpr rlim_t compiler_cpu_seconds = 300;
constexpr std::chrono::hours compiler_wall_time{24};

}  // namespace

CompilerOptions launched_compiler(const std::string& program, uint64_t memory) {
  ::setenv(launcher_variable, "1", 1);
  // The compiler's complaints are searched for the words of a full disk.
  ::setenv("LC_ALL", "C", 1);
  return {.program = program,
          .time_limit = compiler_wall_time,
          .memory_limit = memory,
          .launcher = "/proc/self/exe",
          .code_bytes = compiler_code_bytes};
}

void launch_if_asked(int count, char** arguments) {
  if (environment_value(launcher_variable).empty() || count < 3) return;
  ::unsetenv(launcher_variable);
  hold_lifeline();
  rlimit time{};
  ::getrlimit(RLIMIT_CPU, &time);
  time.rlim_cur = time.rlim_max = std::min(time.rlim_cur, compiler_cpu_seconds);
  ::setrlimit(RLIMIT_CPU, &time);
  // If memory runs out all the same, the kernel should end the compiler and not the program.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  ::execv(arguments[2], arguments + 2);
  fail_errno(arguments[2]);
}

}  // namespace ferry
