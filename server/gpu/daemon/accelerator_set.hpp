// What all sessions share.
#pragma once

#include <deque>

#include "server/gpu/daemon/accelerator_context.hpp"
#include "server/gpu/daemon/known_loops.hpp"
#include "server/gpu/placement.hpp"
#include "server/schedule/scheduler.hpp"

namespace ferry::opencl {

struct AcceleratorSet {
  Placement placement;
  Watchdog& watchdog;
  const DriverCache& driver_cache;
  std::deque<AcceleratorContext>& contexts;
  schedule::Scheduler& scheduler;
  KnownLoops& loops;

  /// Devices are numbered as the scheduler does, so the first context is device 1.
  size_t device_count() const { return contexts.size() + 1; }
  AcceleratorContext& context(size_t device) const { return contexts.at(device - 1); }
};

}  // namespace ferry::opencl
