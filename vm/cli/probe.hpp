// Runs a tiny built-in function, to see whether the native tier works, or a server.
#pragma once

#include <string>

#include "ferry/embed.hpp"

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

/// Runs the same function here with these options. Throws Error.
TierReport probe_tier(const ProgramOptions& options);

}  // namespace ferry::cli
