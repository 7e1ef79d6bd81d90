// Tells a failure that concerns one program from one that has spoiled an accelerator's context for
// all.
//
// An error's code does not say which it is: NVIDIA's driver gives CL_OUT_OF_RESOURCES both for a
// kernel that needs too much, and for every call after a fault on the GPU.
#pragma once

#include <mutex>
#include <string_view>

#include "server/gpu/daemon/accelerator.hpp"
#include "server/gpu/daemon/watchdog.hpp"

namespace ferry::opencl {

/// Thread-safe. It allocates nothing after its start, so it works on an accelerator that is full.
class ContextProbe {
 public:
  ContextProbe(const Accelerator& accelerator, Watchdog& watchdog);

  /// Call after the driver has failed with `cause`. Ends the process if the context is lost.
  void quit_if_lost(std::string_view cause);

 private:
  bool writes_and_reads();

  Watchdog& watchdog_;
  std::mutex mutex_;
  cl::CommandQueue queue_;
  cl::Buffer word_;
  cl_uint probes_ = 0;
};

}  // namespace ferry::opencl
