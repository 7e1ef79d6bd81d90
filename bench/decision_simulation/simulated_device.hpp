// A made-up device, link and server, on a made-up clock, under the product's policy. It works out
// how long each side would take for a plan; it neither decides nor learns anything itself.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <random>

#include "common/protocol/page_set.hpp"
#include "vm/offload/policy/policy.hpp"

namespace ferry::simulation {

/// The same numbers with any standard library.
class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}
  /// Evenly from -`most` to `most`.
  double around_zero(double most) { return most * (static_cast<double>(random_()) * 0x1p-31 - 1); }
  bool chance(double share) { return around_zero(0.5) + 0.5 < share; }

 private:
  std::mt19937 random_;
};

/// An idle server, unless a subclass says otherwise.
class SimulatedServer {
 public:
  virtual ~SimulatedServer() = default;
  virtual double duration(double /*start*/, double work) const { return work; }
  /// How long a call waits for a core, which the server does not count as its own time.
  virtual double pickup(double /*time*/) const { return 0; }
  virtual void occupy(double /*start*/, double /*end*/) {}
  /// The last forecast that was posted by `time`.
  virtual std::optional<ServerLoad> forecast(double /*time*/) { return {}; }

  double answers_at = 0;
  double compile_seconds = 0;
};

struct SimulatedFunction {
  /// Whether the profile claims to know a call's operations.
  bool exact = true;
  uint32_t loop_depth = 1;
  /// Pages: those that every call reads, that the program fills anew for each, that each writes,
  /// and that the profile wrongly adds to the last.
  size_t constant = 0;
  size_t fresh = 0;
  size_t written = 0;
  size_t unwritten = 0;
  /// The written pages hold data before the first call.
  bool in_place = false;
  /// The bytes that travel for each byte of a page.
  double density = 1;
  /// How many times a call passes over the pages that it writes.
  double passes = 1;
  bool on_opencl = false;
  /// Pages that the program keeps writing between calls, and that no call touches.
  size_t other_pages = 0;
};

struct SimulatedCall {
  double here = 0;
  /// On a free core.
  double there = 0;
  /// Its two arguments. The profile's formula for the cost is the first.
  double operations = 1e7;
  int64_t other = 0;
  /// It ends in a host call, at which the server gives up.
  bool declined = false;
};

struct Tally {
  double calls = 0;
  double offloaded = 0;
  double lost_races = 0;
  /// The calls that protected the memory of native code anew.
  double trials = 0;
  double bytes = 0;
  /// The most that an undo log and a result have held.
  double peak_bytes = 0;
  /// The server's seconds on calls that the device finished.
  double wasted_seconds = 0;
};

class SimulatedDevice {
 public:
  SimulatedDevice(const SimulatedFunction& function, LinkEstimate real_link,
                  SimulatedServer& server, uint32_t seed)
      : link(real_link), policy(seed), function_(function), server_(server), dice_(seed) {
    profile_.cost = *Expression::from_steps({{Operation::argument64, 0}});
    profile_.cost_known = function.exact;
    profile_.features.loop_depth = function.loop_depth;
  }

  /// Gives the call's time.
  double run(double start, const SimulatedCall& call) {
    ++tally.calls;
    const std::array<int64_t, 2> numbers{static_cast<int64_t>(call.operations), call.other};
    if (passes_gate(start, numbers)) {
      output_dirty_ = output_exists_ = true;
      return call.here;
    }
    const std::array arguments{Value::of(numbers[0]), Value::of(numbers[1])};
    CallFacts facts = CallFacts::of(record_, arguments, {}, code);
    double time = start + intercept_seconds;
    Decision decision;
    bool watched = false;
    if (!policy.is_short(facts) && policy.can_afford(facts, time, rewrites_)) {
      catch_up(time);
      facts.pages = count_pages();
      watching_ = watched = policy.wants_watch(facts, time);
      if (watched) facts.pages.density = function_.density;
      time += plan_seconds + (watched ? watch_seconds() : 0);
      const double patience = policy.connection_patience(facts, conditions(time));
      time = std::clamp(server_.answers_at, time, time + patience);
      facts.code_ready =
          time >= (server_.compile_seconds > 0 ? code_ready_at_ : server_.answers_at);
      decision = policy.plan(facts, conditions(time));
      following_until_ = std::max(following_until_, time + decision.following);
      if (code.native_functions > 0 && (watched || decision.plan.kind != Plan::Kind::local)) {
        ++tally.trials;
        rewrites_ += function_.other_pages;
        time += protect_seconds + static_cast<double>(function_.other_pages) * fault_seconds;
      }
    }
    return time - start + carry_out(time, call, facts, decision, watched);
  }

  /// The true one, which may be changed between calls.
  LinkEstimate link;
  /// The share of exchanges that something delays by several round trips.
  double hiccups = 0;
  /// What the next call runs with. The caller gives it a time to match.
  DeviceCode code;
  Policy policy;
  Tally tally;

 private:
  static constexpr double forever = Plan::forever;
  static constexpr double intercept_seconds = 0.15e-6;
  static constexpr double plan_seconds = 1e-6;
  static constexpr double logged_page_seconds = 3e-6;
  static constexpr double protect_seconds = 20e-6;
  static constexpr double fault_seconds = 3e-6;
  /// What the connection thread adds to a call on the device.
  static constexpr double race_cost = 1.015;

  /// The server's part in a call.
  struct Trip {
    /// When the device had the whole answer.
    double answered_at = forever;
    RemoteCost cost;
  };
  struct Ending {
    double time;
    ServerAttempt attempt;
  };

  static double bytes_in(size_t pages) { return static_cast<double>(pages) * sync_page_size; }
  double watch_seconds() const { return 50e-6 + 0.3e-6 * static_cast<double>(function_.written); }
  size_t hot_pages() const { return function_.fresh + (output_dirty_ ? function_.written : 0); }

  bool passes_gate(double time, std::span<const int64_t> numbers) {
    if (time >= shut_gate_at_) {
      gate_.shut = true;
      shut_gate_at_ = forever;
    }
    return !gate_.shut && std::ranges::all_of(gate_.box(), [&](const CallGate::Limit& limit) {
      return numbers[limit.parameter] >= limit.low && numbers[limit.parameter] <= limit.high;
    });
  }

  PageCounts count_pages() const {
    PageCounts pages{cold_pages_ + hot_pages(), function_.written + function_.unwritten,
                     output_dirty_ ? function_.written : 0,
                     function_.constant + function_.fresh + output_exists_ * function_.written};
    if (watching_) pages.rewritten = hot_pages();
    return pages;
  }

  Conditions conditions(double time) {
    const bool connected = time >= server_.answers_at;
    if (connected && !std::exchange(greeted_, true)) {
      estimate_ = LinkEstimate::from_round_trip(link.round_trip + server_.pickup(time));
      measured_at_ = server_.answers_at;
    }
    Conditions now{time, load_, estimate_, measured_at_, connected};
    if (now.load && (now.load->age += time - heard_at_) >= now.load->horizon()) now.load.reset();
    return now;
  }

  void hear(double time) {
    if (time > heard_at_) load_ = server_.forecast(heard_at_ = time);
  }

  /// What has reached the device since its last call.
  void catch_up(double time) {
    for (; !endings_.empty() && endings_.front().time <= time; endings_.pop_front()) {
      hear(endings_.front().time);
      policy.learn(record_, endings_.front().attempt, conditions(time));
    }
    if (load_) hear(std::min(time - load_->step / 5, following_until_));
  }

  double carry_out(double start, const SimulatedCall& call, const CallFacts& facts,
                   const Decision& decision, bool watched) {
    Plan plan = decision.plan;
    LocalRun local{start, call.here};
    if (watched) local.pages_written = function_.written;
    if (plan.kind == Plan::Kind::local) return finish_here(facts, local);

    // The device does not wait for a link that an earlier call is still using.
    double device_starts = start + (link_free_at_ > start ? 0 : plan.device_start());
    double closes = forever;
    if (!decision.situation.connected && server_.answers_at < start + call.here) {
      plan = decide(decision.situation.with_link(conditions(server_.answers_at).link));
      if (plan.kind == Plan::Kind::local) closes = server_.answers_at;
    }
    closes = std::min(closes, device_starts + overflow_after(device_starts, call, decision));
    const auto logged = [&](double until) {
      const double part = (std::min(until, closes) - device_starts) * function_.passes / call.here;
      return output_exists_ * std::clamp(part, 0.0, 1.0) * static_cast<double>(function_.written);
    };
    local.seconds += logged(forever) * logged_page_seconds;
    const double begin = std::max({start + plan.server_start(), server_.answers_at, link_free_at_});
    if (begin < std::min(closes, device_starts + local.seconds)) local.seconds *= race_cost;

    const Trip trip = travel(begin, std::min(closes, device_starts + local.seconds), call, plan);
    const double pages = logged(trip.answered_at);
    tally.peak_bytes =
        std::max(tally.peak_bytes, pages * sync_page_size + trip.cost.bytes_received);
    local.undo = {static_cast<size_t>(pages)};
    if (watched) local.undo->density = function_.density;
    if (trip.answered_at == forever || call.declined) {
      local.start = device_starts = std::min(device_starts, trip.answered_at);
      return device_starts - start + finish_here(facts, local);
    }
    RemoteRun remote{start, trip.cost, std::max(trip.answered_at - device_starts, 0.0)};
    if (remote.raced_seconds > 0) remote.undo = local.undo;
    hear(trip.answered_at);
    policy.learn(facts, decision, remote, conditions(trip.answered_at));
    output_exists_ = true;
    output_dirty_ = false;
    ++tally.offloaded;
    return trip.answered_at - start;
  }

  double finish_here(const CallFacts& facts, const LocalRun& run) {
    if (policy.learn(facts, run)) shut_gate_at_ = run.start + run.seconds + tunables::gate_seconds;
    output_dirty_ = output_exists_ = true;
    return run.seconds;
  }

  /// How long the device can run the call before its undo log outgrows its allowance.
  double overflow_after(double start, const SimulatedCall& call, const Decision& decision) const {
    const double total = output_exists_ * bytes_in(function_.written);
    for (double held = sync_page_size; held <= total;) {
      const double elapsed = call.here / function_.passes * held / total;
      const bool connected = start + elapsed >= server_.answers_at;
      const double allowed =
          undo_allowance(decision.situation.with_link(estimate_, connected), elapsed);
      if (allowed < held) return elapsed;
      held = allowed + sync_page_size;
    }
    return forever;
  }

  /// The call can leave at `begin`, and is withdrawn at `stop`.
  Trip travel(double begin, double stop, const SimulatedCall& call, const Plan& plan) {
    if (begin < stop && server_.compile_seconds > 0) {
      code_ready_at_ = std::min(code_ready_at_, begin + link.round_trip + server_.compile_seconds);
      begin = std::max(begin, code_ready_at_);
    }
    if (begin >= stop) return {};
    const double chunk = std::clamp(estimate_.bandwidth / 10, 32768.0, 262144.0);
    const double up = 100 + bytes_in(cold_pages_ + hot_pages()) * function_.density;
    const double down = 50 + !call.declined * bytes_in(function_.written) * function_.density;
    const double latency =
        link.round_trip * (dice_.chance(hiccups) ? 8 : 1) + server_.pickup(begin);
    const double runs_at = begin + up / link.bandwidth;
    const double ran = server_.duration(runs_at, call.there);
    const double replies_at = runs_at + ran + latency;
    const double ends = replies_at + down / link.bandwidth;

    const double limit = std::max(plan.max_traffic, chunk);
    if (up > limit) {
      stop = std::min(stop, begin + (limit - chunk) / link.bandwidth);
    } else if (up + down > limit && down > chunk) {
      stop = std::min(stop, replies_at + (limit - up) / link.bandwidth);
    }
    const bool lost = stop <= ends;
    const auto moved = [&](double since, double bytes) {
      return stop < since ? 0 : std::min(bytes, (stop - since) * link.bandwidth + chunk);
    };
    const RemoteCost cost{.server_seconds = std::clamp(stop - runs_at, 0.0, ran),
                          .bytes_sent = moved(begin, up),
                          .bytes_received = moved(replies_at, down),
                          .on_opencl = function_.on_opencl};
    const double bytes = cost.bytes_sent + cost.bytes_received;
    const double link_seconds = latency + bytes / link.bandwidth;
    estimate_.observe(link_seconds, 1, bytes);
    measured_at_ = link_free_at_ = lost ? begin + link_seconds + cost.server_seconds : ends;
    cold_pages_ -= static_cast<size_t>(static_cast<double>(cold_pages_) * cost.bytes_sent / up);
    server_.occupy(runs_at, runs_at + cost.server_seconds);
    endings_.push_back({link_free_at_,
                        {begin, cost.server_seconds, call.declined && !lost, lost, cost.bytes_sent,
                         1e6 + bytes_in(count_pages().in_use)}});
    tally.bytes += bytes;
    tally.lost_races += lost;
    if (lost || call.declined) tally.wasted_seconds += cost.server_seconds;
    return {lost ? forever : ends, cost};
  }

  const SimulatedFunction function_;
  SimulatedServer& server_;
  Dice dice_;
  FunctionProfile profile_;
  const FunctionType type_{{ValueType::i64, ValueType::i64}, {}};
  CallGate gate_;
  FunctionRecord record_{profile_, type_, gate_};
  double shut_gate_at_ = forever;

  size_t cold_pages_ = function_.constant;
  bool output_exists_ = function_.in_place;
  bool output_dirty_ = function_.in_place;
  bool watching_ = false;
  uint64_t rewrites_ = 0;

  bool greeted_ = false;
  LinkEstimate estimate_;
  double measured_at_ = 0;
  double link_free_at_ = 0;
  double code_ready_at_ = forever;
  std::deque<Ending> endings_;
  std::optional<ServerLoad> load_;
  double heard_at_ = 0;
  double following_until_ = 0;
};

}  // namespace ferry::simulation
