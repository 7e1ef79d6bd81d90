// Has ferry-kernelgen look into a module, so that the process with the drivers never decodes one.
#pragma once

#include <chrono>
#include <filesystem>

#include "common/base/descriptor.hpp"
#include "server/gpu/kernelgen/analysis.hpp"

namespace ferry::opencl {

/// Thread-safe. Each request starts a process of its own, and waits for it. It throws Unsuitable if
/// the loop is refused, and Error if the process fails or passes a limit.
class SandboxedKernelGenerator {
 public:
  /// Opens `program` at once, while this process still has the server's privileges.
  SandboxedKernelGenerator(const std::filesystem::path& program, std::chrono::seconds time_limit,
                           uint64_t memory_limit);

  KernelProfile profile(const std::string& module, const LoopCode& loop) const;
  KernelSource translate(const std::string& module, const LoopCode& loop) const;

 private:
  std::string run(const char* task, const std::string& module, const LoopCode& loop) const;

  Descriptor program_;
  std::chrono::seconds time_limit_;
  uint64_t memory_limit_;
};

}  // namespace ferry::opencl
