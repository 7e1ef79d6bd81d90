// Accepts devices, and gives each a thread of its own.
#pragma once

#include <filesystem>
#include <functional>

#include "server/forecast/service.hpp"
#include "server/opencl/placement.hpp"
#include "server/translate/code_cache.hpp"
#include "vm/offload/address.hpp"
#include "vm/openmp/runtime.hpp"

namespace ferry {

struct ServerOptions {
  Address listen;
  /// Allows an address other than loopback.
  bool insecure = false;
  std::filesystem::path state;
  CompilerOptions compiler;
  omp::Options openmp;
  Placement placement = Placement::automatic;
  ForecastOptions forecast;
  unsigned max_devices = 256;
};

/// Calls `on_listening` with the bound address, and serves until SIGINT or SIGTERM, which end the
/// process: the server holds only caches. Throws if it cannot start.
[[noreturn]] void serve(const ServerOptions& options,
                        const std::function<void(const Address&)>& on_listening);

}  // namespace ferry
