// How the front door starts a worker.
#pragma once

#include "server/worker/control.pb.h"
#include "vm/offload/wire.pb.h"

namespace ferry::control {

/// The descriptors that a worker begins with. The device has been welcomed.
inline constexpr int device_socket = 3;
inline constexpr int control_socket = 4;
inline constexpr int opencl_socket = 5;
inline constexpr int load_board = 6;
inline constexpr int load_tally = 7;

/// What the device is told of a compiled function.
inline wire::Ready to_ready(const Compiled& compiled) {
  wire::Ready ready;
  ready.set_function(compiled.function());
  ready.set_error(compiled.error());
  ready.set_proof(compiled.proof());
  return ready;
}

}  // namespace ferry::control
