#include "vm/offload/policy/load_policy.hpp"

#include <numeric>

namespace ferry {
namespace {

/// For how long one call can make the device ask for forecasts.
constexpr double longest_following = 600;
/// Shorter calls are not worth asking for.
constexpr double shortest_followed = 500e-6;

}  // namespace

Attempt LoadPolicy::plan(Situation situation, Backoff& backoff, const Moment& now) {
  const Forecast& call = situation.forecast;
  Attempt attempt;
  if (now.load) {
    situation.load = share_.outlook(*now.load, now.time, call.local);
    situation.rank = share_.rank();
    attempt.slowdown = share_.of_others(*now.load, now.time).slowdown();
  }
  const bool crowded = attempt.slowdown >= crowded_slowdown;
  if (crowded) crowded_until_ = now.time + memory_seconds;
  situation.crowd_about = now.time < crowded_until_;
  // A crowded server is slow to pick up a call, which is not the link's fault.
  if (situation.crowd_about && calm_link_) {
    situation.link.round_trip = std::min(situation.link.round_trip, calm_link_->round_trip);
    situation.link.bandwidth = std::max(situation.link.bandwidth, calm_link_->bandwidth);
  }
  if (situation.connected) calm_link_ = situation.link;
  const bool thinned = attempt.slowdown && backoff.see_slowdown(*attempt.slowdown);
  if (thinned) situation.backing_off = false;
  seen_calm_ |= now.load && !situation.crowd_about;
  // If the server seems no use even when idle, that too may have been measured in a crowd.
  if (thinned || (situation.crowd_about && !seen_calm_)) {
    situation.link_outdated |= call.remote(situation.link) > call.local / 1.2;
  }
  const Plan& plan = attempt.plan = decide(situation);

  const bool sent_at_once =
      plan.kind == Plan::Kind::offload || (plan.kind == Plan::Kind::race && plan.delay == 0);
  // Calls that would stay in any case say nothing of the device's load share.
  if (sent_at_once || plan.load != Plan::Load::nothing) {
    share_.set_held_back(plan.load == Plan::Load::held_back);
  }
  if (plan.kind != Plan::Kind::local && !situation.backing_off) {
    backoff.tried(attempt.slowdown.value_or(1));
  }
  if (crowded && sent_at_once && situation.code_ready && situation.upload_bytes == 0) {
    attempt.link_seconds = call.remote(situation.link) - call.server;
  }
  if (now.load &&
      (plan.load != Plan::Load::nothing || (crowded && call.local > shortest_followed))) {
    attempt.following = std::min(now.load->horizon() + call.longest_local, longest_following);
  }
  return attempt;
}

RemoteCost LoadPolicy::judge(const Attempt& attempt, RemoteCost cost, double seconds,
                             const Moment& now) const {
  // The server's own time leaves out how long the call waited for a core.
  if (attempt.link_seconds) {
    cost.server_seconds = std::max(cost.server_seconds, seconds - *attempt.link_seconds);
  }
  const double at_end =
      now.load ? share_.of_others(*now.load, now.time).slowdown() : attempt.slowdown.value_or(1);
  cost.slowdown = std::midpoint(attempt.slowdown.value_or(at_end), at_end);
  cost.crowd_about = now.time < crowded_until_ || cost.slowdown >= crowded_slowdown;
  return cost;
}

void LoadPolicy::served(double start, double seconds, const Moment& now) {
  if (now.load) share_.served(*now.load, start + seconds, seconds);
}

}  // namespace ferry
