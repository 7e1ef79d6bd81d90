// How a worker ends, from any of its threads: it tells the gateway why.
#pragma once

#include "common/base/channel.hpp"
#include "server/control/control.hpp"

namespace ferry {

/// Nothing is unwound, since the other threads may be anywhere.
[[noreturn]] inline void end_worker(const std::string& cause, int status) {
  // The main thread's channel is not thread-safe, but one small message is written whole.
  Channel gateway{Descriptor(control::control_socket)};
  try {
    control::Request request;
    request.set_failure(cause);
    gateway.send(request);
  } catch (const std::exception&) {
    // The gateway has gone.
  }
  ::_exit(status);
}

/// The end of a connection is no fault of the worker's, so its status is zero.
[[noreturn]] inline void end_worker(const std::exception& cause) {
  end_worker(cause.what(), dynamic_cast<const Disconnected*>(&cause) != nullptr ? 0 : 1);
}

}  // namespace ferry
