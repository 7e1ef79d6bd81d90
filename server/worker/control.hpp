// How the front door starts a worker.
#pragma once

#include "server/worker/control.pb.h"
#include "vm/offload/wire.pb.h"
#include "vm/support/descriptor.hpp"

namespace ferry::control {

/// The descriptors that a worker begins with. The device has been welcomed.
inline constexpr int device_socket = 3;
inline constexpr int control_socket = 4;
inline constexpr int opencl_socket = 5;
inline constexpr int library_socket = 6;
inline constexpr int module_file = 7;
inline constexpr int server_pool_file = 8;
inline constexpr int token_pool_file = 9;
inline constexpr int gauge_file = 10;
inline constexpr int load_board = 11;
inline constexpr int load_tally = 12;
inline constexpr int turnstile = 13;

/// Passes an open file, or the lack of one, over a local socket. Never blocks.
void send_file(const Descriptor& socket, const Descriptor& file);
/// Blocks. Gives no file if none was sent, or the sender has gone.
Descriptor receive_file(const Descriptor& socket);

/// What the device is told of a compiled function.
inline wire::Ready to_ready(const Compiled& compiled) {
  wire::Ready ready;
  ready.set_function(compiled.function());
  ready.set_error(compiled.error());
  ready.set_proof(compiled.proof());
  return ready;
}

}  // namespace ferry::control
