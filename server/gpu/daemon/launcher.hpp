// Runs a built kernel over a program's memory.
#pragma once

#include <span>

#include "server/gpu/channel.hpp"
#include "server/gpu/daemon/accelerator_memory.hpp"
#include "server/gpu/daemon/kernel_cache.hpp"

namespace ferry::opencl {

/// For one session, because a cl::Kernel holds its arguments.
class Launcher {
 public:
  /// `built` must outlive it.
  Launcher(const Accelerator& accelerator, const BuiltKernel& built, const LoopCode& loop);

  /// `host` is the worker's memory, to which `memory` has been resized. Throws Error if the request
  /// is out of bounds.
  void launch(const Launch& request, std::span<const uint8_t> host, AcceleratorMemory& memory,
              bool may_poll, Launched& result);

  /// Adds the effects of the last launch, if it was a finished share, to the worker's memory, in
  /// which nothing else may be running. Only the bytes that the share changed are written.
  void merge_share(std::span<uint8_t> host, AcceleratorMemory& memory);

 private:
  struct Share {
    PageSet pages;
    uint32_t result = 0;
    std::vector<uint64_t> before = {};
    std::vector<uint64_t> after = {};
  };

  void enqueue(const cl::Kernel& kernel, size_t items, const cl::CommandQueue& queue);
  KernelReport take_report(AcceleratorMemory& memory) const;

  LoopCode loop_;
  const KernelSource& source_;
  cl::Kernel run_;
  cl::Kernel merge_;
  size_t compute_units_;
  size_t smallest_group_;
  size_t largest_group_;
  std::vector<cl::Event> events_;
  std::optional<Share> share_;
};

}  // namespace ferry::opencl
