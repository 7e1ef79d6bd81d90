// A processor's energy: read from its counter where it has one, and else estimated.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "server/schedule/options.hpp"

namespace ferry::schedule {

/// Gives the joules since some fixed moment, or nothing if they cannot be read just now. A
/// processor without a counter has an empty one.
using EnergyCounter = std::function<std::optional<double>()>;

/// Of all the CPU's packages. Linux lets only root read them, unless told otherwise.
EnergyCounter rapl_counter(const std::filesystem::path& powercap = "/sys/class/powercap");

/// Of the NVIDIA GPU with this UUID.
EnergyCounter nvml_counter(const std::array<uint8_t, 16>& uuid);

/// Counters tick too seldom to time one loop. So this fits the processor's power against how busy
/// it was, second by second, and a loop is charged by its time.
class EnergyAccount {
 public:
  explicit EnergyAccount(Watts assumed);

  /// `busy_seconds` and the counter's `reading` are totals.
  void update(double now, double busy_seconds, std::optional<double> reading);

  double joules() const { return joules_; }
  bool is_measured() const { return is_measured_; }
  Watts watts() const { return watts_; }

 private:
  struct Moment {
    double time = 0;
    double busy_seconds = 0;
    double joules = 0;
  };
  /// The sums of a least-squares fit.
  struct Fit {
    double weight = 0, x = 0, y = 0, xx = 0, xy = 0;
    void add(double use, double watts, double importance);
  };

  void learn(const Moment& now);

  Watts assumed_;
  Watts watts_;
  double joules_ = 0;
  bool is_measured_ = false;
  std::optional<double> reading_;
  std::optional<Moment> last_;
  Moment window_;
  Fit fit_;
};

}  // namespace ferry::schedule
