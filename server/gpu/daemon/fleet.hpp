// What all sessions share.
#pragma once

#include <deque>

#include "server/gpu/daemon/known_loops.hpp"
#include "server/gpu/daemon/station.hpp"
#include "server/gpu/placement.hpp"
#include "server/schedule/scheduler.hpp"

namespace ferry::opencl {

struct Fleet {
  Placement placement;
  Watchdog& watchdog;
  const DriverCache& driver_cache;
  std::deque<Station>& stations;
  schedule::Scheduler& scheduler;
  KnownLoops& loops;

  /// Devices are numbered as the scheduler does, so the first station is device 1.
  size_t device_count() const { return stations.size() + 1; }
  Station& station(size_t device) const { return stations.at(device - 1); }
};

}  // namespace ferry::opencl
