// What the owner of a server can say about scheduling.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ferry::schedule {

enum class Objective : uint8_t { time, energy };

/// What maps loops to processors under `--place auto`. The last two are for comparison.
enum class Mapping : uint8_t { balancer, classifier, threads };

enum class Splitting : uint8_t { automatic, always, never };

/// A processor's power when it does nothing, and when it runs a loop.
struct Watts {
  double idle = 0;
  double busy = 0;

  double extra() const { return busy - idle; }
};

struct Options {
  Objective objective = Objective::time;
  Mapping mapping = Mapping::balancer;
  Splitting splitting = Splitting::automatic;
  /// Also use accelerators that are the server's own cores.
  bool all_accelerators = false;
  /// For processors whose energy cannot be read.
  std::optional<Watts> cpu_watts = {};
  std::optional<Watts> gpu_watts = {};
  /// For `ferry calibrate`: a program's calls take the processors in turn and keep nothing on them,
  /// and their times are appended to this file, after a line with the number of processors.
  std::string survey = {};
};

/// How many calls in a row a survey gives each processor.
inline constexpr uint32_t survey_calls = 8;

}  // namespace ferry::schedule
