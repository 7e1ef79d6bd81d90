// Offloads a tiny built-in function, to see whether a server works and how far away it is.
#pragma once

#include <string>

#include "vm/include/ferry/options.hpp"

namespace ferry::cli {

struct Probe {
  /// Why some call did not run on the server. Empty if all did.
  std::string problem;
  /// Whether the server got as far as welcoming the device.
  bool admitted = false;
  /// Of the quickest call.
  double round_trip_seconds = 0;
};

/// Throws Error for malformed options.
Probe probe(OffloadOptions server);

}  // namespace ferry::cli
