#include "vm/offload/decision.hpp"

#include <algorithm>
#include <cmath>

namespace ferry {
namespace {

/// In the times of a local call, so that timing one more costs at most about 3%.
constexpr double recheck_after = 32;

/// A gain must be clear, since both times are predictions.
bool gains(double local, double remote) { return local > std::max(remote * 1.1, shortest_offload); }

bool races_cheaply(const Situation& situation) {
  return situation.undo_time <= situation.forecast.longest_local / 50;
}

}  // namespace

LinkEstimate LinkEstimate::from_round_trip(double round_trip) {
  round_trip = std::max(round_trip, 20e-6);
  return {round_trip, std::min(65536 / round_trip, 1e9)};
}

void LinkEstimate::observe(double time, double trips, double bytes) {
  if (time <= 0) return;
  const double moving = bytes / bandwidth;
  if (moving < trips * round_trip / 2 && bytes < 16384 * trips) {
    // One slow trip is more often a busy processor than a changed link.
    const double sample = std::max(time - moving, time / 2) / trips;
    round_trip +=
        (std::min(sample, 4 * round_trip) - round_trip) * (sample < round_trip ? 0.5 : 0.2);
  } else {
    bandwidth = std::sqrt(bandwidth * bytes / std::max(time - trips * round_trip, time / 4));
  }
}

double Forecast::remote(const LinkEstimate& link, double upload_bytes) const {
  return trips * link.round_trip + std::max(bytes, upload_bytes) / link.bandwidth + server;
}

namespace {

/// Takes the forecast's time on the server as it stands.
Plan decide_by_times(const Situation& situation) {
  const Forecast& call = situation.forecast;
  const bool each_time = situation.uploads_recur && call.server_guessed;
  const double steady = call.remote(situation.link, each_time ? situation.upload_bytes : 0);
  const double now = call.remote(situation.link, situation.upload_bytes) +
                     situation.unmeasured_result_bytes / situation.link.bandwidth;
  // A race fills the mirror while the device works on, so it wastes bytes but no time. It starts
  // once the function has run for a tenth of the time that those bytes take.
  const double upload_delay = std::max(
      situation.upload_bytes / situation.link.bandwidth / 10 - situation.time_spent_locally, 0.0);
  const Plan wait_and_race{Plan::Kind::race, situation.link.round_trip + 0.001 + upload_delay};
  if (call.basis == Forecast::Basis::none) return wait_and_race;

  const bool experienced = call.basis == Forecast::Basis::experience;
  const bool cheap_to_race = races_cheaply(situation);
  if (!situation.connected && !cheap_to_race) return {};
  if (!situation.backing_off) {
    if (gains(call.local, steady)) {
      // The device sits out only a call that it has been seen not to finish in about that time,
      // or that by its exact count of operations would take it many times as long.
      const bool evident = call.exact && !experienced && call.local > 10 * steady;
      const bool unproven =
          !evident && call.longest_unfinished && steady > 1.25 * *call.longest_unfinished;
      if (unproven || !situation.code_ready || !gains(call.local, experienced ? now : 6 * now)) {
        return {Plan::Kind::race, upload_delay};
      }
      // The device's time may be that of a first call, which can be several times too long.
      if (situation.unchecked_time_offloaded > recheck_after * call.local) {
        return {.kind = Plan::Kind::race, .delay = call.local, .rechecks = true};
      }
      return {Plan::Kind::offload, std::min(2 * now + 0.005, experienced ? call.local : 0.1)};
    }
    if (gains(call.longest_local, steady)) return wait_and_race;
    if (situation.link_outdated && call.local > 0.001) return {Plan::Kind::race, upload_delay};
  }

  // The call should stay. If it may run far longer than expected, a cheap race insures it.
  const bool certain = experienced && call.exact;
  if (certain || call.longest_local < shortest_offload || !cheap_to_race) return {};
  return {Plan::Kind::race, std::max(2 * call.longest_local, wait_and_race.delay)};
}

/// A call makes little headway on a crowded server, so it can wait for a coming fall at almost no
/// cost, and spare the server meanwhile. Gives the longest such wait. `trip` is the link's time.
double affordable_wait(const Situation& situation, double trip) {
  const ServerLoad& load = situation.load;
  const auto end = [&](double wait) {
    return wait + trip + load.duration(situation.forecast.server, wait);
  };
  const double allowed = 1.05 * end(0);
  const double slice = load.step / 2;
  double wait = 0;
  while (wait < load.horizon() && end(wait + slice) <= allowed &&
         gains(situation.forecast.local, end(wait + slice))) {
    wait += slice;
  }
  return wait;
}

/// Whether to race a call that the load should keep on the device.
bool worth_a_try(const Situation& situation, double busy) {
  if (!races_cheaply(situation) || situation.upload_bytes > 0) return false;
  // A load can overstate the delay, as when it has a low priority. Only a race can show that.
  if (situation.forecast.server_guessed) return true;
  // A narrow miss is within the forecast's error. But a crowd that tried would make it a wide one.
  const bool among_first = situation.rank * (situation.load.devices - 1.0) < situation.load.cores;
  return among_first && gains(situation.forecast.local, 0.75 * busy);
}

}  // namespace

Plan decide(const Situation& situation) {
  const Forecast& call = situation.forecast;
  if (!call.needs_cores) return decide_by_times(situation);
  const ServerLoad& load = situation.load;
  Situation loaded = situation;
  const double server = loaded.forecast.server = load.duration(call.server);
  Plan plan = decide_by_times(loaded);
  const double idle = call.remote(situation.link);
  if (!gains(call.local, idle) || situation.backing_off) return plan;

  const double trip = idle - call.server;
  if (server > call.server && !gains(call.local, trip + server)) {
    if (worth_a_try(situation, trip + server)) return {Plan::Kind::race};
    plan.load = Plan::Load::held_back;
    return plan;
  }
  if (!races_cheaply(situation)) return plan;
  if (server > call.server && !gains(call.local, trip + call.server * load.slowdown())) {
    // The gain rests on a fall, which may not come. So the device works while it waits.
    if (const double wait = affordable_wait(situation, trip); wait > 0) {
      const double earliest = plan.kind == Plan::Kind::race ? plan.delay : 0;
      return {Plan::Kind::race, std::max(earliest, wait * (1 + situation.rank) / 2),
              Plan::Load::waits};
    }
  }
  // Times on a crowded server scatter widely, so the device does not sit out a close call.
  const bool close = situation.crowd_about && trip + 3 * server > call.local;
  return close && plan.kind == Plan::Kind::offload ? Plan{Plan::Kind::race} : plan;
}

}  // namespace ferry
