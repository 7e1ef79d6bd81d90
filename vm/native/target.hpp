// What a unit of compiled code is made for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ferry {

struct Target {
  enum class Architecture : uint8_t { amd64, arm64, armhf };
  enum class Side : uint8_t {
    /// Runs everything, and lets the calls of candidates be intercepted.
    device,
    /// Gives up a call that needs the device's tables, or that is about to fail.
    server,
  };

  /// Nothing on a processor that has no native code.
  static constexpr std::optional<Architecture> this_architecture() {
#if defined(__x86_64__)
    return Architecture::amd64;
#elif defined(__aarch64__)
    return Architecture::arm64;
#elif defined(__ARM_PCS_VFP)
    return Architecture::armhf;
#else
    return std::nullopt;
#endif
  }

  Architecture architecture = this_architecture().value_or(Architecture::amd64);
  Side side = Side::device;
  /// Whether each access is checked. Otherwise the memory must lie in `guest_reservation` bytes.
  /// Code with checks runs on either kind of memory, and armhf must have them.
  bool explicit_bounds = architecture == Architecture::armhf;
  /// Whether the code runs on any processor of its architecture. Otherwise it is for the one that
  /// compiles it, which must be of that architecture.
  bool portable = false;

  bool operator==(const Target&) const = default;
};

/// As Debian names it.
constexpr std::string_view name_of(Target::Architecture architecture) {
  constexpr std::string_view names[] = {"amd64", "arm64", "armhf"};
  return names[static_cast<size_t>(architecture)];
}

}  // namespace ferry
