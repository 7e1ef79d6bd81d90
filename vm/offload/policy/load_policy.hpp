// Brings the server's load to bear on each call: before it, in the plan, and after it, in what is
// learned. Plain numbers, so that a simulation can drive it. Times are in seconds.
#pragma once

#include <optional>

#include "vm/offload/policy/backoff.hpp"
#include "vm/offload/policy/history.hpp"

namespace ferry {

/// The present, by any steady clock, and the server's forecast if there is one.
struct Moment {
  double time = 0;
  std::optional<ServerLoad> load;
};

/// A plan, and what its outcome is to be judged by.
struct Attempt {
  Plan plan;
  /// By the load of others when the call began.
  std::optional<double> slowdown = {};
  /// What the link should take, if all further delay is a crowded server's.
  std::optional<double> link_seconds = {};
  /// For how long the device should ask for each new forecast.
  double following = 0;
};

/// One for each device.
class LoadPolicy {
 public:
  explicit LoadPolicy(uint32_t seed) : share_(seed) {}

  /// Fills in the situation's crowd, load and rank, and decides.
  Attempt plan(Situation situation, Backoff& backoff, const Moment& now);
  /// The cost of a call that the server has finished, `seconds` after it began.
  RemoteCost judge(const Attempt& attempt, RemoteCost cost, double seconds,
                   const Moment& now) const;
  /// A call that began at `start` has kept the server busy for `seconds`, to its end or not.
  void served(double start, double seconds, const Moment& now);

 private:
  LoadShare share_;
  /// The link at its best since the server last became crowded.
  std::optional<LinkEstimate> calm_link_;
  double crowded_until_ = 0;
  bool seen_calm_ = false;
};

}  // namespace ferry
