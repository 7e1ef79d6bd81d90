// Serves one worker's requests.
#pragma once

#include "server/opencl/channel.hpp"
#include "server/opencl/fleet.hpp"

namespace ferry::opencl {

/// Returns when the worker has gone. Nothing that the worker sends is trusted. Throws cl::Error
/// if a driver fails in a way that may have spoiled its device for everyone.
void serve_session(Channel& channel, const Descriptor& memory_file, const Fleet& fleet);

}  // namespace ferry::opencl
