// Predicts what a loop would cost on each processor, and where it would best run on an idle server.
#pragma once

#include <optional>
#include <vector>

#include "server/schedule/balancer.hpp"
#include "server/schedule/loop_history.hpp"
#include "server/schedule/model.hpp"
#include "server/schedule/splitter.hpp"

namespace ferry::schedule {

/// How a loop stands with one processor.
struct Locality {
  bool eligible = false;
  /// Of the loop's data, what only this processor has now.
  double held_bytes = 0;
  /// What this run would have to upload, and the part of that and of later downloads which this
  /// run should answer for. Loops that use the same data share the cost.
  double upload_bytes = 0;
  double charged_bytes = 0;
  /// What it usually takes to fetch the results that the program reads before its next loop.
  double download_seconds = 0;
};

struct Request {
  LoopFacts facts;
  double written_bytes = 0;
  /// For each processor. At least one is eligible.
  std::vector<Locality> localities;
  bool may_split = false;
  /// It could not tell if it had fewer threads.
  bool may_shrink_team = false;
  /// How often in a row the program has run this loop, which is a guess at how often it will.
  uint32_t streak = 1;
};

/// What a choice rests on.
enum class Basis : uint8_t { policy, classifier, predicted, measured, trial, balancer, split };
std::string_view to_string(Basis basis);

struct Plan {
  /// For each processor, of one run.
  std::vector<Cost> costs;
  /// How many runs the program is likely to make in one turn.
  double runs_in_turn = 1;
  /// For each processor: the run itself, and the transfers before it.
  std::vector<double> expected_seconds;
  size_t preferred = 0;
  Basis basis = Basis::policy;
  /// For each processor, if the loop should be split, or a part of it be a trial.
  std::optional<Division> division;
};

class Planner {
 public:
  Planner(Model model, std::vector<Processor> processors, Options options);

  const Model& model() const { return model_; }
  const std::vector<Processor>& processors() const { return processors_; }

  /// Only on an idle server is a loop split, or sent to a processor just to be timed.
  Plan plan(const Request& request, const LoopHistory& history, bool is_idle) const;

  void set_watts(size_t processor, Watts watts) { known_[processor].watts = watts; }
  /// For the whole machine, while only this processor works.
  double joules(size_t processor, double seconds) const;
  void learn_transfer(size_t processor, double bytes, double seconds);

 private:
  struct Known {
    size_t entry = 0;
    double seconds_per_byte = 0;
    Watts watts = {};
  };
  /// Of a run without its transfers.
  struct Estimate {
    double seconds = never;
    /// Of about this size.
    uint64_t runs = 0;
  };

  std::vector<Estimate> estimate(const Request& request, const LoopHistory& history) const;
  double moving_seconds(size_t processor, double bytes) const;
  double price(size_t processor, double seconds) const;
  void choose(const Request& request, std::span<const Estimate> estimates, Plan& plan) const;
  void consider_trial(const Request& request, const LoopHistory& history,
                      std::span<const Estimate> estimates, Plan& plan) const;
  Cost cost_of(const Request& request, size_t processor, double run_seconds, double seconds) const;
  double sharing_seconds(const Request& request, size_t processor) const;
  std::optional<Division> probe(const Request& request, const LoopHistory& history,
                                const Plan& plan) const;
  std::optional<Division> divide(const Request& request, const LoopHistory& history,
                                 std::span<const Estimate> estimates, const Plan& plan) const;

  Model model_;
  std::vector<Processor> processors_;
  std::vector<Known> known_;
  Options options_;
};

}  // namespace ferry::schedule
