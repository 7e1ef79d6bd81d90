// Keeps what was learned about calls between runs. docs/offloading.md gives the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "vm/offload/policy/history.hpp"

namespace ferry {

struct LearnedCosts {
  /// The time of one interpreted operation on this device.
  double device_pace = tunables::first_pace_seconds;
  std::map<uint32_t, History> functions;
};

/// A file that is missing or empty, or does not know the module, gives no history. Any other fault
/// throws Error, so that a file which is not ours is never overwritten.
LearnedCosts read_costs(const std::filesystem::path& path, const std::string& module_sha256);

/// Keeps the entries of the 63 other modules that were written last.
void write_costs(const std::filesystem::path& path, const std::string& module_sha256,
                 const LearnedCosts& costs);

}  // namespace ferry
