// Reads the kernel's figures in /proc and /sys, and finds this process's cgroups there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace ferry {

/// The number that follows `name` at the start of a line, or else the number that starts the file.
/// Nothing if the file cannot be read or has no such number, as when a limit is "max" or -1.
std::optional<uint64_t> kernel_number(const std::filesystem::path& file,
                                      std::string_view name = "");

struct Cgroup {
  std::filesystem::path folder;
  /// From the root of its hierarchy.
  std::filesystem::path name;
  /// Whether it is of version 2.
  bool unified = false;

  /// The processors' worth of time that it allows, if it sets a limit.
  std::optional<double> cpu_quota() const;
};

/// The cgroups whose limits of one controller bind this process: its own, and then each ancestor.
/// `root` holds proc/ and sys/.
std::vector<Cgroup> cgroups(std::string_view controller, const std::filesystem::path& root);

}  // namespace ferry
