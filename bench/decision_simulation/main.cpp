// Runs the product's policy on simulated programs, links and servers, and prints what each run cost
// beside the device alone. It has no noise, so it shows what one rule of the policy is worth.
#include <fmt/format.h>

#include <list>

#include "bench/decision_simulation/loaded_server.hpp"

namespace ferry::simulation {
namespace {

constexpr uint32_t seeds = 8;
constexpr size_t megabyte = 256;  // In pages.

struct Program {
  const char* name;
  SimulatedFunction function;
  int calls;
  /// The call of a given number.
  std::function<SimulatedCall(int)> call;
};

SimulatedCall taking(double here, double speedup = 10) {
  return {here, here / speedup, here * 1e9};
}
SimulatedCall hiding(double here) { return {here, here / 10, 1e7}; }
auto always(SimulatedCall call) {
  return [=](int) { return call; };
}

std::vector<Program> programs() {
  constexpr SimulatedFunction unknown{.exact = false};
  const auto costs = [](double here, double pace) {
    return SimulatedCall{here, here / 10, here / pace};
  };
  return {
      {"steady", {}, 300, always(taking(0.05))},
      {"steady and short", {}, 3000, always(taking(0.002))},
      {"near the trip", {}, 5000, always(taking(0.0004))},
      {"shorter than a trip", {}, 20000, always(taking(0.00006))},
      {"little gain", {}, 300, always(taking(0.05, 1.3))},
      {"slower server", {}, 300, always(taking(0.05, 0.8))},
      {"slow device", {}, 100, always(costs(0.02, 3e-8))},
      {"fast device", {}, 300, always(costs(0.002, 1e-10))},
      {"one long call", unknown, 1, always(hiding(5))},
      {"growing", {}, 24, [](int i) { return taking(1e-5 * std::pow(1.7, i)); }},
      {"growing unseen", unknown, 24, [](int i) { return hiding(1e-5 * std::pow(1.7, i)); }},
      {"recursion", unknown, 120,
       [](int i) {
         return SimulatedCall{1e-6 * std::pow(2, i % 20), 1e-7 * std::pow(2, i % 20), 1, i % 20};
       }},
      {"slow first call", unknown, 500, [](int i) { return hiding(i == 0 ? 0.1 : 0.001); }},
      {"cold first call",
       {},
       3000,
       [](int i) { return SimulatedCall{i < 2 ? 0.012 : 0.003, 0.0003, 3e6}; }},
      {"phases", unknown, 500, [](int i) { return hiding(i % 100 < 5 ? 0.1 : 0.001); }},
      {"alternating", unknown, 300, [](int i) { return hiding(i % 2 == 0 ? 0.06 : 0.001); }},
      {"rarely long", unknown, 2000, [](int i) { return hiding(i % 200 == 199 ? 0.5 : 0.0003); }},
      {"shrinking", unknown, 500, [](int i) { return hiding(0.1 * std::pow(0.98, i)); }},
      {"tiny", {}, 100000, always(taking(1e-6))},
      {"tiny, then long", unknown, 50000, [](int i) { return hiding(i < 49900 ? 1e-6 : 0.05); }},
      {"tiny and long", unknown, 50000, [](int i) { return hiding(i % 500 == 499 ? 0.05 : 1e-6); }},
      {"wrong formula", {}, 200, always({0.05, 0.005, 100})},
      {"overstated formula", {}, 300, always({0.001, 0.0001, 1e9})},
      {"slightly overstated", {}, 30, always({0.02, 0.01, 1e8})},
      {"suddenly short", unknown, 300, [](int i) { return hiding(i < 3 ? 2 : 0.0002); }},
      {"sparse results", {.written = 8 * megabyte, .density = 0.02}, 100, always(taking(0.08))},
      {"frames of two sizes",
       {.written = 2, .unwritten = 64 * megabyte},
       12,
       [](int i) { return taking(i < 6 ? 0.0005 : 0.3); }},
      {"declined", {}, 300, always({0.05, 0.004, 5e7, 0, true})},
      {"camera",
       {.fresh = megabyte / 3, .written = megabyte / 3, .density = 0.7},
       200,
       always(taking(0.04))},
      {"large frames", {.fresh = 8 * megabyte, .written = 1}, 100, always(taking(0.08))},
      {"large frames unseen",
       {.exact = false, .fresh = 8 * megabyte, .written = 1},
       100,
       always(hiding(0.08))},
      {"weights", {.constant = 60 * megabyte, .fresh = 1, .written = 4}, 600, always(taking(0.1))},
      {"weights, few calls", {.exact = false, .constant = 60 * megabyte}, 3, always(hiding(0.01))},
      {"sparse data",
       {.fresh = 8 * megabyte, .written = 1, .density = 0.02},
       100,
       always(taking(0.08))},
      {"in place", {.written = 64 * megabyte, .in_place = true}, 30, always(taking(0.06))},
      {"in place, heavy",
       {.loop_depth = 3, .written = 16 * megabyte, .in_place = true, .passes = 50},
       8,
       always(taking(4))},
      {"in place, unseen",
       {.exact = false, .loop_depth = 3, .written = 16 * megabyte, .in_place = true, .passes = 50},
       2,
       always(hiding(8))},
      {"generator", {.written = 64 * megabyte}, 30, always(taking(0.2))},
      {"overstated writes", {.written = 2, .unwritten = 64 * megabyte}, 10, always(taking(0.3))},
  };
}

struct Setting {
  const char* name;
  LinkEstimate link;
  double answers_at = 0;
  double compile_seconds = 0;
  double hiccups = 0;
  /// The link becomes a LAN after a third of the calls.
  bool improves = false;
};

constexpr LinkEstimate lan{1e-3, 125e6};
constexpr LinkEstimate wifi{5e-3, 6.25e6};
constexpr LinkEstimate cellular{50e-3, 1.25e6};
constexpr Setting settings[] = {{"loopback", {60e-6, 1e9}, 0.001},
                                {"LAN", lan, 0.004},
                                {"Wi-Fi", wifi, 0.02},
                                {"cellular", cellular, 0.2},
                                {"cold server", lan, 0.004, 1},
                                {"unsteady Wi-Fi", wifi, 0.02, 0, 0.1},
                                {"improving", cellular, 0.2, 0, 0, true},
                                {"slow greeting", lan, 0.06},
                                {"silent", lan, Plan::forever}};

void print(const char* program, const char* setting, double time, const Tally& sum, double alone) {
  fmt::print("| {} | {} | {:.4f} | {:.3f} | {:.1f} | {:.4f} | {:.3f} |\n", program, setting, time,
             sum.bytes / 1e6, sum.peak_bytes / 1e6, sum.wasted_seconds / alone,
             sum.offloaded / sum.calls);
}

void add(Tally& sum, const Tally& run) {
  sum.calls += run.calls;
  sum.offloaded += run.offloaded;
  sum.bytes += run.bytes / seeds;
  sum.peak_bytes = std::max(sum.peak_bytes, run.peak_bytes);
  sum.wasted_seconds += run.wasted_seconds;
}

SimulatedCall varied(SimulatedCall call, Dice& dice) {
  call.here *= 1 + dice.around_zero(0.06);
  call.there *= 1 + dice.around_zero(0.15);
  return call;
}

void run_alone(const Program& program, const Setting& setting) {
  double taken = 0;
  double alone = 0;
  Tally sum;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    SimulatedServer server;
    server.answers_at = setting.answers_at;
    server.compile_seconds = setting.compile_seconds;
    SimulatedDevice device(program.function, setting.link, server, seed);
    device.hiccups = setting.hiccups;
    Dice dice(seed);
    double time = 0;
    for (int number = 0; number < program.calls; ++number) {
      if (setting.improves && number == program.calls / 3) device.link = lan;
      const SimulatedCall call = varied(program.call(number), dice);
      alone += call.here;
      time += device.run(time, call);
    }
    taken += time;
    add(sum, device.tally);
  }
  print(program.name, setting.name, taken / alone, sum, alone);
}

/// The device gains native code during a run.
struct Upgrade {
  const char* name;
  /// How many times faster a call becomes, and how much faster still it is on the server.
  double factor;
  double server_speedup;
  /// Otherwise only a callee gets code.
  bool native = true;
  /// Code for other functions arrives before each of so many later calls.
  int further_units = 0;
};

/// Counts only the calls after the change, beside the device alone with its new code.
void run_upgrade(const Upgrade& upgrade, double native_seconds, const Setting& setting) {
  constexpr int calls_before = 200;
  constexpr int calls_after = 40;
  double taken = 0;
  double alone = 0;
  Tally sum;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    SimulatedServer server;
    server.answers_at = setting.answers_at;
    SimulatedDevice device({}, setting.link, server, seed);
    Dice dice(seed);
    const SimulatedCall after{native_seconds, native_seconds / upgrade.server_speedup,
                              native_seconds * 1e10};
    SimulatedCall before = after;
    before.here *= upgrade.factor;
    double time = 0;
    for (int number = 0; number < calls_before; ++number) {
      time += device.run(time, varied(before, dice));
    }
    device.tally = {};
    taken -= time;
    for (int number = 0; number < calls_after; ++number) {
      device.code = {upgrade.native,
                     1 + static_cast<uint32_t>(std::min(number, upgrade.further_units))};
      const SimulatedCall call = varied(after, dice);
      alone += call.here;
      time += device.run(time, call);
    }
    taken += time;
    add(sum, device.tally);
  }
  const std::string name = fmt::format("{}, {:g} ms", upgrade.name, native_seconds * 1e3);
  print(name.c_str(), setting.name, taken / alone, sum, alone);
}

/// Four cores, shared evenly between the calls that are running when one begins.
class SharedServer : public SimulatedServer {
 public:
  explicit SharedServer(uint32_t devices) : devices_(devices) {}

  double duration(double start, double work) const override { return work * slowdown(start); }
  double pickup(double time) const override { return 1.5e-3 * (slowdown(time) - 1); }
  void occupy(double start, double end) override {
    std::erase_if(calls_, [&](const auto& call) { return call.second < start - 8 * step; });
    calls_.emplace_back(start, end);
  }
  std::optional<ServerLoad> forecast(double time) override {
    const double sampled_at = std::floor(time / step) * step;
    double load = 0;
    for (int glance = 0; glance < 8; ++glance) load += running(sampled_at - glance * step / 4) / 8;
    return ServerLoad{step, time - sampled_at, cores, load / cores, load / cores, 0, devices_};
  }

 private:
  static constexpr double step = 0.25;
  static constexpr double cores = 4;

  double running(double time) const {
    const auto runs = [&](const auto& call) { return call.first <= time && time < call.second; };
    return static_cast<double>(std::ranges::count_if(calls_, runs));
  }
  double slowdown(double time) const { return std::max((running(time) + 1) / cores, 1.0); }

  uint32_t devices_;
  std::vector<std::pair<double, double>> calls_;
};

/// All but two of the devices leave half way.
void run_crowd(const char* name, uint32_t count, SimulatedCall typical) {
  constexpr double end = 40;
  double taken = 0;
  double alone = 0;
  Tally sum;
  for (uint32_t seed = 1; seed <= seeds / 2; ++seed) {
    SharedServer server(count);
    Dice dice(seed);
    std::list<SimulatedDevice> devices;
    std::multimap<double, std::pair<SimulatedDevice*, double>> next;
    for (uint32_t i = 0; i < count; ++i) {
      next.emplace(0.01 * i, std::pair(&devices.emplace_back(SimulatedFunction{}, lan, server,
                                                             seed * 100 + i),
                                       i < 2 ? end : end / 2));
    }
    while (!next.empty()) {
      auto turn = next.extract(next.begin());
      const SimulatedCall call = varied(typical, dice);
      const double time = turn.mapped().first->run(turn.key(), call);
      alone += call.here;
      taken += time;
      turn.key() += std::max(time, typical.here / 2);
      if (turn.key() < turn.mapped().second) next.insert(std::move(turn));
    }
    for (const SimulatedDevice& device : devices) add(sum, device.tally);
  }
  print(name, "shared server", taken / alone, sum, alone);
}

}  // namespace
}  // namespace ferry::simulation

int main() {
  using namespace ferry::simulation;
  fmt::print(
      "| simulated program | setting | time / alone | MB moved | MB held | wasted on the server / "
      "alone | offloaded |\n|---|---|---|---|---|---|---|\n");
  for (const Program& program : programs()) {
    for (const Setting& setting : settings) run_alone(program, setting);
  }
  for (const Upgrade& upgrade :
       {Upgrade{"native code arrives", 9, 6}, Upgrade{"native code matches the server", 9, 1},
        Upgrade{"very fast native code arrives", 18, 1},
        Upgrade{"a callee's code arrives", 9, 1, false},
        Upgrade{"code keeps arriving", 9, 6, true, 30},
        Upgrade{"code that does not help arrives", 1, 20, true, 30}}) {
    for (const double seconds : {0.002, 0.03}) {
      for (const Setting& setting : std::span(settings, 4)) run_upgrade(upgrade, seconds, setting);
    }
  }
  run_crowd("40 devices, long calls", 40, taking(0.4, 3));
  run_crowd("24 devices, short calls", 24, taking(0.04, 3));
  run_crowd("12 devices, little gain", 12, taking(0.1, 1.8));

  fmt::print("\n| simulated load | time / ideal | lost races |\n|---|---|---|\n");
  for (const World& world : {World{"a call in each step", 0.3, 0.3, 0.051, 0.015},
                             World{"calls of several steps", 0.25, 1, 0.9, 0.09},
                             World{"many calls in a step", 0.25, 0.05, 0.03, 0.003},
                             World{"a server only twice as fast", 0.25, 0.1, 0.03, 0.015}}) {
    const Totals totals = simulate(world, true);
    fmt::print("| {} | {:.4f} | {:.3f} |\n", world.name, totals.taken / totals.ideal,
               totals.lost_races / totals.calls);
  }
}
