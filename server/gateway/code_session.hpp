// Serves a connection on which a device asks for native code, and makes no calls. It has no worker,
// so nothing that a module has taken over can speak on it.
#pragma once

#include "common/base/channel.hpp"
#include "server/gateway/compile/device_build.hpp"

namespace ferry {

struct CodeSession {
  /// The device has had its welcome. Returns when it has been told that no more code will come.
  /// Throws Error, whose text is for the device, if a later attempt might do better.
  void serve(const wire::CodeTarget& wanted, const std::shared_ptr<ServedProgram>& program);

  Channel& device;
  DeviceBuilds& builds;
  const CodeCache& cache;
  /// The token's, of compiles at once.
  uint64_t quota;
  /// Readable once the server is shutting down.
  int drain_signal;
};

}  // namespace ferry
