// Serves one worker's requests on one device.
#pragma once

#include "server/opencl/channel.hpp"
#include "server/opencl/station.hpp"

namespace ferry::opencl {

/// Returns when the worker has gone. Nothing that the worker sends is trusted. Throws cl::Error
/// if the driver fails in a way that may have spoiled the device for everyone.
void serve_session(Channel& channel, const Descriptor& memory_file, Station& station,
                   Watchdog& watchdog);

}  // namespace ferry::opencl
