#include "server/gpu/kernelgen/sandboxed_generator.hpp"

#include <fcntl.h>

#include "common/base/process.hpp"
#include "common/base/text.hpp"

namespace ferry::opencl {
namespace {

/// Enough for a source with kernel_limits::operations.
constexpr rlim_t max_output_bytes = 64 << 20;
constexpr size_t max_complaint_bytes = 200;

}  // namespace

SandboxedKernelGenerator::SandboxedKernelGenerator(const std::filesystem::path& program,
                                                   std::chrono::seconds time_limit,
                                                   uint64_t memory_limit)
    : program_(::open(program.c_str(), O_PATH | O_CLOEXEC)),
      time_limit_(time_limit),
      memory_limit_(memory_limit) {
  if (!program_) fail_errno(program.native());
}

KernelProfile SandboxedKernelGenerator::profile(const std::string& module,
                                                const LoopCode& loop) const {
  return parse_kernel_profile(run("profile", module, loop));
}

KernelSource SandboxedKernelGenerator::translate(const std::string& module,
                                                 const LoopCode& loop) const {
  return parse_kernel_source(run("translate", module, loop));
}

std::string SandboxedKernelGenerator::run(const char* task, const std::string& module,
                                          const LoopCode& loop) const {
  Command command{
      .arguments = {fmt::format("/proc/self/fd/{}", program_.get()), task},
      .limits = {{RLIMIT_AS, memory_limit_}, {RLIMIT_FSIZE, max_output_bytes}, {RLIMIT_CORE, 0}}};
  for (const uint32_t number :
       {loop.body, loop.init, loop.merge, loop.partial_size, loop.context_size}) {
    command.arguments.push_back(std::to_string(number));
  }
  Finished finished = run_process(std::move(command), time_limit_, module);
  if (finished.timed_out) fail("its analysis needed more than {} s", time_limit_.count());
  if (finished.status != 0) {
    const size_t length = std::min(finished.err.find('\n'), max_complaint_bytes);
    fail("its analysis failed with status {}, given {} MiB of memory: {}", finished.status,
         memory_limit_ >> 20, printable(finished.err.substr(0, length)));
  }
  return std::move(finished.out);
}

}  // namespace ferry::opencl
