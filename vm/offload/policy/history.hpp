// What the calls of one function have cost, on the device and on the server.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>

#include "common/protocol/profile/profile.hpp"
#include "vm/offload/policy/decision.hpp"

namespace ferry {

/// What can be told of a call's length before it runs.
struct CallSize {
  /// Bytecode operations: all of them if `exact`, and otherwise those that can be foreseen.
  double operations = 1;
  bool exact = false;
  /// Calls of one kind are expected to take the same time for each operation.
  uint32_t kind = 0;

  /// It is never exact if the function's formula has been `refuted`.
  static CallSize of(const FunctionProfile& function, const FunctionType& type,
                     std::span<const Value> arguments, std::span<const uint8_t> memory,
                     bool refuted = false);
};

/// The last few values of a measurement.
template <size_t Count>
struct Recent {
  std::array<double, Count> values{};
  uint32_t count = 0;

  void add(double value) { values[count++ % Count] = value; }
  std::span<const double> all() const { return {values.data(), std::min<size_t>(count, Count)}; }
  double last() const { return values[(count - 1) % Count]; }
  double least() const { return *std::ranges::min_element(all()); }
  double most() const { return *std::ranges::max_element(all()); }
};

struct RemoteCost {
  double server_seconds = 0;
  double trips = 1;
  double bytes_sent = 0;
  double bytes_received = 0;
  /// How many times longer than on a free core the server's load made the call take.
  double slowdown = 1;
  bool on_opencl = false;
  /// As in Situation.
  bool crowd_about = false;
};

struct History {
  static constexpr size_t max_kinds = 256;

  /// Times are for one operation.
  struct Kind {
    Recent<3> local;
    bool experienced = false;
    Recent<2> server;
    Recent<2> trips;
    Recent<2> bytes;
    bool on_opencl = false;
    /// As in Forecast. Zero once such a call has ended on the device.
    double longest_unfinished = 0;
    /// How many times the server's time the device has been seen to need.
    double shown_speedup = 1;
    /// As in Forecast. It follows a shorter call at once, and longer ones slowly.
    double shortest_local = Plan::forever;
    /// From the server's time and `shown_speedup`, and not timed.
    bool shortest_inferred = false;

    void note_needed(double time, bool inferred);

    bool timed_locally() const { return experienced && longest_unfinished == 0; }
  };

  /// `device_pace` is the time of an operation in other functions.
  Forecast forecast(const CallSize& size, double device_pace) const;

  void ran_locally(const CallSize& size, double seconds);
  /// `raced_seconds` is how long the device ran the call before it lost, or zero.
  void ran_remotely(const CallSize& size, const RemoteCost& cost, double raced_seconds,
                    double device_pace);

  std::map<uint32_t, Kind> kinds;
  /// The time of an operation in this function's last call of exact size, or zero.
  double pace = 0;

 private:
  Kind& kind_of(const CallSize& size);
};

}  // namespace ferry
