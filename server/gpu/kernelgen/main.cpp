// ferry-kernelgen: profiles or translates one loop for ferry-opencl, confined as a worker is.
//
//   profile|translate BODY INIT MERGE PARTIAL_SIZE CONTEXT_SIZE
//
// The module is its standard input, and it prints an Analysis of analysis.proto.
#include <sys/prctl.h>

#include <cstdio>

#include "common/base/file.hpp"
#include "server/gpu/kernelgen/analysis.hpp"
#include "server/sandbox/sandbox.hpp"

namespace ferry::opencl {
namespace {

void confine() {
  sandbox::drop_privileges(true);
  try {
    sandbox::confine_worker();
  } catch (const Error&) {
    // The server has reported a kernel without seccomp at its start.
  }
}

std::string analyse(std::vector<uint8_t> bytes, std::string_view task, const LoopCode& loop) try {
  const auto module = load_module(std::move(bytes));
  if (task == "translate") return serialize_source(translate_to_opencl(*module, loop));
  const KernelProfile profile(*module, loop.body);
  return serialize_profile(profile, module->function_name(loop.body));
} catch (const Error& error) {
  return serialize_refusal(error.what());
}

}  // namespace
}  // namespace ferry::opencl

int main(int count, char** arguments) try {
  if (count != 7) ferry::fail("this program is started by `ferry serve`");
  // It is started through a descriptor, whose number would be its name.
  ::prctl(PR_SET_NAME, "ferry-kernelgen");
  const auto number = [&](int at) { return static_cast<uint32_t>(std::stoul(arguments[at])); };
  const ferry::LoopCode loop{number(2), number(3), number(4), number(5), number(6)};
  std::vector<uint8_t> module = ferry::read_file("/proc/self/fd/0");
  ferry::opencl::confine();
  const std::string output = ferry::opencl::analyse(std::move(module), arguments[1], loop);
  std::fwrite(output.data(), 1, output.size(), stdout);
  ::_exit(std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? 0 : 1);
} catch (const std::exception& error) {
  std::fprintf(stderr, "ferry-kernelgen: %s\n", error.what());
  return 1;
}
