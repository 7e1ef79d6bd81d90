// What the owner of a server can say about scheduling.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ferry::schedule {

enum class Objective : uint8_t { time, energy };

/// What maps loops to devices under `--place auto`. The last two are for comparison.
enum class Mapping : uint8_t { balancer, classifier, threads };

enum class Splitting : uint8_t { automatic, always, never };

/// A device's power when it does nothing, and when it runs a loop.
struct Watts {
  double idle = 0;
  double busy = 0;

  double extra() const { return busy - idle; }
};

struct Options {
  Objective objective = Objective::time;
  Mapping mapping = Mapping::balancer;
  Splitting splitting = Splitting::automatic;
  /// Also use OpenCL devices that are the server's own cores.
  bool all_devices = false;
  /// For devices whose energy cannot be read.
  std::optional<Watts> cpu_watts = {};
  std::optional<Watts> gpu_watts = {};
  /// For `ferry calibrate`: a program's calls take the devices in turn and keep nothing on them,
  /// and their times are appended to this file, after a line with the number of devices.
  std::string survey = {};
};

/// How many calls in a row a survey gives each device.
inline constexpr uint32_t survey_calls = 8;

}  // namespace ferry::schedule
