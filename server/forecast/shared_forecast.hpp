// How forecasts reach the workers: a page of shared memory that only the gateway can write, and
// a pipe on which workers sign for each forecast that they pass on.
#pragma once

#include <cstdint>
#include <mutex>

#include "common/base/descriptor.hpp"
#include "common/base/mapping.hpp"
#include "vm/offload/policy/server_load.hpp"

namespace ferry {

namespace wire {
class ToDevice;
}

/// The gateway's side.
class ForecastPublisher {
 public:
  /// Throws Error.
  ForecastPublisher();

  int page() const { return file_.get(); }
  int receipts() const { return tally_.get(); }

  void post(const ServerLoad& load);
  /// How many devices have been given a forecast since the last time.
  uint32_t count_readers();

 private:
  Descriptor file_;
  Mapping page_;
  Descriptor tally_;
  Descriptor signatures_;
};

/// A worker's side. Thread-safe. After its construction it only reads the clock and calls write(2).
class ForecastReader {
 public:
  /// Takes a ForecastPublisher's two descriptors. Throws Error.
  ForecastReader(Descriptor page, Descriptor tally);

  /// Adds the forecast to the message if the device has not had it yet, or if it has `asked`.
  void attach(wire::ToDevice& message, bool asked = false);

 private:
  Mapping page_;
  Descriptor tally_;
  std::mutex mutex_;
  uint32_t passed_on_ = 0;
};

}  // namespace ferry
