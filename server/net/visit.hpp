// One device's stay on the server: the greeting, its worker process, and that worker's compiles.
#pragma once

#include "server/forecast/service.hpp"
#include "server/net/program_store.hpp"
#include "server/opencl/service.hpp"
#include "vm/openmp/runtime.hpp"
#include "vm/support/descriptor.hpp"

namespace ferry {

/// What all visits share.
struct Facilities {
  ProgramStore& programs;
  Toolchain toolchain;
  OpenClService& opencl;
  const ForecastService& forecasts;
  omp::Options openmp;
  Placement placement;
};

/// Returns when the device has left. Whatever goes wrong is logged, and told to the device.
void host_visit(Descriptor socket, const std::string& peer, const Facilities& facilities) noexcept;

/// Tells the device why it is not served, and hangs up.
void refuse_visit(Descriptor socket, const std::string& reason) noexcept;

}  // namespace ferry
