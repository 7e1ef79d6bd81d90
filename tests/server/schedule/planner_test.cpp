// Where one loop goes, run after run, on devices whose true times the test makes up.

#include <gmock/gmock.h>

#include <cmath>

#include "server/schedule/scheduler.hpp"

namespace ferry::schedule {
namespace {

using testing::Each;
using testing::ElementsAre;

const std::vector<Device> devices = {{"threads", false, 4}, {"gpu", true, 2}};
constexpr double iterations = 1 << 20;

/// It expects a second on either device, and its classifier picks `choice`.
Model model_choosing(size_t choice) {
  Model model;
  for (const Device& device : devices) model.devices.push_back({device, 1e-5, 1e-9, 1e-9});
  model.devices[choice].score[0].trees = model.devices[choice].score[1].trees = {{{.value = 1}}};
  return model;
}

Request request(bool may_split) {
  return {{.iterations = iterations, .operations = 1e9, .operations_known = true},
          0,
          {{true}, {true}},
          may_split};
}

struct Machine {
  explicit Machine(size_t choice, const Options& options = {})
      : scheduler(model_choosing(choice), devices, {{}, {}}, options) {}

  /// Runs the loop `count` times. Gives the devices, with 2 for a split.
  std::vector<size_t> run(int count, const Request& job) {
    std::vector<size_t> places;
    for (; count > 0; --count) {
      const auto grant = scheduler.place(job, history, [] { return false; });
      timings.clear();
      for (const Share& share : grant->shares()) {
        timings.push_back(
            {seconds(share.device, static_cast<double>(share.iterations) / iterations)});
      }
      const double longest = std::ranges::max(timings, {}, &Timing::run_seconds).run_seconds;
      scheduler.record(*grant, "loop", timings, longest + (timings.size() > 1 ? merging : 0),
                       history);
      places.push_back(timings.size() > 1 ? 2 : grant->shares()[0].device);
    }
    return places;
  }

  Scheduler scheduler;
  History history;
  std::function<double(size_t device, double part)> seconds;
  double merging = 0;
  std::vector<Timing> timings;
};

TEST(Planner, FollowsTheClassifierUntilMeasurementsCorrectIt) {
  for (const size_t choice : {0, 1}) {
    Machine machine(choice);
    machine.seconds = [&](size_t device, double) { return device == choice ? 0.9 : 0.5; };
    EXPECT_EQ(machine.scheduler.plan(request(false), machine.history).basis, Basis::classifier);
    const size_t other = 1 - choice;
    EXPECT_THAT(machine.run(6, request(false)),
                ElementsAre(choice, choice, other, other, other, other));

    const Plan later =
        Machine(choice).scheduler.plan(request(false), parse_history(to_json(machine.history)));
    EXPECT_EQ(later.basis, Basis::measured);
    EXPECT_EQ(later.preferred, other);
    EXPECT_NEAR(later.expected_seconds[other], 0.5, 1e-6);
  }
}

TEST(Planner, DoesNotTryADeviceThatWouldLoseByFar) {
  Machine machine(1);
  machine.seconds = [](size_t, double) { return 0.01; };
  EXPECT_THAT(machine.run(100, request(false)), Each(1));
}

TEST(Planner, CountsTransfersAndDataThatIsInPlace) {
  Machine machine(0);
  machine.seconds = [](size_t device, double) { return device == 0 ? 1.0 : 0.8; };
  machine.run(4, request(false));
  Request job = request(false);
  job.standings[1].charged_bytes = 5e8;
  EXPECT_EQ(machine.scheduler.plan(job, machine.history).preferred, 0);
  job.standings[1].held_bytes = 5e8;
  EXPECT_EQ(machine.scheduler.plan(job, machine.history).preferred, 1);
}

TEST(Planner, TheObjectiveDecidesBetweenQuickAndFrugal) {
  for (const Objective objective : {Objective::time, Objective::energy}) {
    Machine machine(0, {.objective = objective, .cpu_watts = {{5, 25}}, .gpu_watts = {{5, 55}}});
    machine.seconds = [](size_t device, double) { return device == 0 ? 1.0 : 0.8; };
    EXPECT_EQ(machine.run(8, request(false)).back(), objective == Objective::time ? 1 : 0);
  }
}

TEST(Planner, ASplitSettlesOnEqualTimes) {
  Machine machine(1);
  machine.seconds = [](size_t device, double part) {
    return device == 0 ? 1.5 * part * std::sqrt(part) : 0.2 + 0.7 * part;
  };
  EXPECT_EQ(machine.run(12, request(true)).back(), 2);
  EXPECT_NEAR(machine.timings[0].run_seconds / machine.timings[1].run_seconds, 1, 0.02);
}

TEST(Planner, ASplitThatLosesIsGivenUp) {
  Machine machine(1);
  machine.seconds = [](size_t, double part) { return part; };
  machine.merging = 0.6;
  EXPECT_EQ(std::ranges::count(machine.run(40, request(true)), 2U), 2);
}

TEST(Planner, ALoopIsNotSplitForASmallGain) {
  Machine machine(1);
  machine.seconds = [](size_t device, double part) { return device == 0 ? part : 0.05 * part; };
  EXPECT_THAT(machine.run(20, request(true)), Each(1));
}

TEST(Scheduler, ALoopThatNobodyWaitsForLeavesTheQueue) {
  Machine machine(0);
  Request job = request(false);
  job.standings[1].eligible = false;
  const auto running = machine.scheduler.place(job, machine.history, [] { return false; });
  EXPECT_EQ(machine.scheduler.place(job, machine.history, [] { return true; }), nullptr);
  EXPECT_EQ(machine.scheduler.tick().devices[0].queued, 1);
}

TEST(Model, TheShippedOneKnowsTheObviousCases) {
  const Model model = shipped_model();
  LoopFacts loop{.code = {{3, 6, 0, 0, 2, 0.1, 1, 0, 0, 2, 0, 0}, 2},
                 .iterations = 1e6,
                 .operations = 1e10,
                 .operations_known = true,
                 .bytes = 4e6,
                 .moved_bytes = 8e6};
  EXPECT_EQ(model.classify(inputs_of(loop), Objective::time), 1);
  loop = {loop.code, 64, 2000, true, 512, 768};
  EXPECT_EQ(model.classify(inputs_of(loop), Objective::time), 0);
  EXPECT_EQ(model.entry_for({"another GPU", true, 8}), 1);
  EXPECT_EQ(model.entry_for({"PoCL", false, 8}), threads_device);
}

}  // namespace
}  // namespace ferry::schedule
