// A simulation of one device and a server whose core is loaded along the four patterns. The clock,
// the core and the link are made up. The server's averages and all that the device decides and
// learns are the product's.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "predictor/model/model_selector.hpp"
#include "predictor/traces/simulator.hpp"
#include "vm/offload/policy/load_policy.hpp"

namespace ferry {
namespace {

struct World {
  std::string_view name;
  /// Of the load and its samples.
  double step;
  /// From the start of one call to that of the next.
  double period;
  double here;
  /// On a free core.
  double there;
};

constexpr double round_trip = 200e-6;
/// What the undo log and the connection thread add to a call on the device.
constexpr double race_cost = 1.015;

class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}
  /// Evenly from -`most` to `most`, and the same with any standard library.
  double around_zero(double most) { return most * (static_cast<double>(random_()) * 0x1p-31 - 1); }

 private:
  std::mt19937 random_;
};

/// One core, shared evenly between a call and `threads[i]` others in step i.
class Server {
 public:
  Server(std::vector<double> threads, double step, bool forecasts, uint32_t seed)
      : threads_(std::move(threads)), step_(step), forecasts_(forecasts), dice_(seed) {
    // It has been running for a while.
    sampled_at_ = (dice_.around_zero(0.5) - 40) * step_;
  }

  double duration(double start, double work) const {
    double time = start;
    for (auto index = static_cast<size_t>(start / step_);; ++index) {
      const double slowdown = threads_in(index) + 1;
      const double end = static_cast<double>(index + 1) * step_;
      if (time + work * slowdown <= end) return time + work * slowdown - start;
      work -= (end - time) / slowdown;
      time = end;
    }
  }

  void occupy(double start, double end) { calls_.emplace_back(start, end); }

  /// The last that was posted by `time`, which must not go back.
  Moment news(double time) {
    while (sampled_at_ + step_ <= time) sample();
    Moment news{time, load_};
    if (news.load) news.load->age = time - sampled_at_;
    return news;
  }

 private:
  double threads_in(size_t index) const { return threads_[std::min(index, threads_.size() - 1)]; }

  void sample() {
    double sample = dice_.around_zero(0.5);
    for (int glance = 0; glance < 4; ++glance) {
      const double time = sampled_at_ += step_ * 1.003 / 4;
      const auto runs = [&](const auto& call) { return call.first <= time && time < call.second; };
      sample += (threads_in(static_cast<size_t>(std::max(time, 0.0) / step_)) +
                 (std::ranges::any_of(calls_, runs) ? 1 : 0)) /
                4;
    }
    std::erase_if(calls_, [&](const auto& call) { return call.second < sampled_at_; });
    sample = std::max(sample, 0.0);
    selector_.add(static_cast<float>(sample));
    load_ = {.step = step_,
             .now = forecasts_ ? selector_.next() : sample,
             .mean = forecasts_ ? selector_.forecast().mean : sample,
             .slope = forecasts_ ? selector_.forecast().slope : 0};
  }

  std::vector<double> threads_;
  double step_;
  bool forecasts_;
  Dice dice_;
  std::vector<std::pair<double, double>> calls_;
  double sampled_at_;
  predictor::ModelSelector selector_;
  std::optional<ServerLoad> load_;
};

struct Tally {
  double calls = 0;
  /// Seconds.
  double taken = 0;
  /// Had each call run only where it would have been faster.
  double ideal = 0;
  double lost_races = 0;
};

class Device {
 public:
  Device(const World& world, Server& server, uint32_t seed)
      : world_(world), server_(server), dice_(seed), load_policy_(seed) {}

  /// Gives the call's time.
  double call(double start, Tally& tally) {
    const double here = world_.here * (1 + dice_.around_zero(0.06));
    const double work = world_.there * (1 + dice_.around_zero(0.15));
    const double there = round_trip + server_.duration(start, work);
    const double taken = run(start, here, work, tally);
    ++tally.calls;
    tally.taken += taken;
    tally.ideal += std::min(here, there);
    return taken;
  }

 private:
  static constexpr CallSize size{1e7, true, 23};

  double run(double start, double here, double work, Tally& tally) {
    if (heard_.load && following_until_ > heard_.time) {
      const double asked = std::min(start - world_.step / 5, following_until_);
      if (asked > heard_.time) heard_ = server_.news(asked);
    }
    Situation situation{history_.forecast(size, pace()), LinkEstimate::from_round_trip(round_trip)};
    situation.backing_off = backoff_.skip();
    situation.link_outdated = start - measured_at_ > memory_seconds;
    const Attempt attempt = load_policy_.plan(situation, backoff_, moment(start));
    following_until_ = std::max(following_until_, start + attempt.following);

    const Plan& plan = attempt.plan;

    const double device_starts = plan.kind == Plan::Kind::offload ? plan.delay : 0;
    const double device_ends = device_starts + here * race_cost;
    const double server_starts = plan.kind == Plan::Kind::race ? plan.delay : 0;
    if (plan.kind == Plan::Kind::local || server_starts >= device_ends) {
      history_.ran_locally(size, here);
      return here;
    }
    const double server_ends =
        server_starts + round_trip + server_.duration(start + server_starts, work);
    const double taken = std::min(device_ends, server_ends);
    const double served = taken - server_starts - round_trip;
    server_.occupy(start + server_starts, start + taken);
    heard_ = server_.news(measured_at_ = start + taken);
    if (server_ends < device_ends) {
      backoff_.won();
      history_.ran_remotely(size, load_policy_.judge(attempt, {served}, taken, heard_),
                            std::max(taken - device_starts, 0.0), pace());
    } else {
      history_.ran_locally(size, here * race_cost);
      backoff_.lost(0, 1e6);
      ++tally.lost_races;
    }
    load_policy_.served(start, served, heard_);
    return taken;
  }

  /// As the device guesses it before it has timed a call.
  double pace() const { return world_.here / size.operations / 2; }

  Moment moment(double time) const {
    Moment now{time, heard_.load};
    if (now.load && (now.load->age += time - heard_.time) >= now.load->horizon()) now.load.reset();
    return now;
  }

  const World& world_;
  Server& server_;
  Dice dice_;
  LoadPolicy load_policy_;
  History history_;
  Backoff backoff_;
  Moment heard_;
  double following_until_ = 0;
  double measured_at_ = 0;
};

/// Full load is twice what makes the server as slow as the device.
Tally simulate(const World& world, bool forecasts) {
  Tally tally;
  for (uint32_t seed = 1; seed <= 80; ++seed) {
    const auto pattern = static_cast<predictor::Pattern>(seed % predictor::pattern_names.size());
    std::vector<double> threads;
    for (const float level : predictor::simulate({pattern, seed, 1, 160, 100}).samples) {
      threads.push_back(std::round(level * 2 * (world.here / world.there - 1)));
    }
    const double end = static_cast<double>(threads.size()) * world.step;
    Server server(std::move(threads), world.step, forecasts, seed);
    Device device(world, server, seed + 1000);
    for (double time = 0; time < end;) time += std::max(device.call(time, tally), world.period);
  }
  return tally;
}

TEST(SimulatedLoad, CallsTakeLittleLongerThanWithPerfectKnowledge) {
  for (const auto& [world, allowed] :
       {std::pair{World{"as bench/forecast_live.py", 0.3, 0.3, 0.051, 0.015}, 1.009},
        {World{"calls of several steps", 0.25, 1, 0.9, 0.09}, 1.009},
        {World{"many calls in a step", 0.25, 0.05, 0.03, 0.003}, 1.009},
        {World{"a server only twice as fast", 0.25, 0.1, 0.03, 0.015}, 1.03}}) {
    for (const bool forecasts : {false, true}) {
      const Tally tally = simulate(world, forecasts);
      const double ratio = tally.taken / tally.ideal;
      const double lost = tally.lost_races / tally.calls;
      fmt::print("{}, by the {}: {:.3f} of the ideal time; {:.1f}% of calls lost a race\n",
                 world.name, forecasts ? "forecast" : "current load", ratio, 100 * lost);
      EXPECT_LT(ratio, allowed);
      EXPECT_LT(lost, forecasts ? 0.17 : 0.22);
    }
  }
}

}  // namespace
}  // namespace ferry
