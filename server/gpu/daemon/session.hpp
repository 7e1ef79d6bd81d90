// Serves one worker's requests.
#pragma once

#include "server/gpu/channel.hpp"
#include "server/gpu/daemon/accelerator_set.hpp"

namespace ferry::opencl {

/// Returns when the worker has gone, or has been told that the driver or an allocation has failed.
/// Only a failure that spoils a context ends the process. Nothing that the worker sends is trusted.
void serve_session(Channel& channel, const Descriptor& memory_file,
                   const AcceleratorSet& accelerators);

}  // namespace ferry::opencl
