#include "server/gpu/daemon/context_probe.hpp"

#include "common/base/error.hpp"
#include "server/gpu/daemon/quit.hpp"

namespace ferry::opencl {

ContextProbe::ContextProbe(const Accelerator& accelerator, Watchdog& watchdog)
    : watchdog_(watchdog),
      queue_(accelerator.context(), accelerator.handle()),
      word_(accelerator.context(), CL_MEM_READ_WRITE, sizeof probes_) {
  // Drivers allocate a buffer at its first use.
  if (!writes_and_reads()) fail("it cannot fill a buffer");
}

void ContextProbe::quit_if_lost(std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  const Watchdog::Guard guard = watchdog_.guard_request();
  if (!writes_and_reads()) quit(fmt::format("a device's context is lost: {}", cause));
}

bool ContextProbe::writes_and_reads() try {
  cl_uint seen = 0;
  queue_.enqueueFillBuffer(word_, ++probes_, 0, sizeof seen);
  queue_.enqueueReadBuffer(word_, CL_TRUE, 0, sizeof seen, &seen);
  return seen == probes_;
} catch (const cl::Error&) {
  return false;
}

}  // namespace ferry::opencl
