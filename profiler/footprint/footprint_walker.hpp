// Walks a function and its callees for advice: what they touch, and how much work they do.
#pragma once

#include <set>
#include <vector>

#include "profiler/footprint/effects.hpp"
#include "profiler/symbolic/walker.hpp"

namespace ferry::profiler {

/// The new memory that `call`, of a function that allocates, returns.
Polynomial allocation_by(const Program& program, Atoms& atoms, const Call& call);

class FootprintWalker : public Walker {
 public:
  /// It enters callees until it has seen `allowance` nodes.
  FootprintWalker(Program& program, const Effects& effects, Solver& solver, size_t allowance)
      : Walker(program.module, solver),
        program_(program),
        calls_(program.calls),
        effects_(effects),
        allowance_(allowance) {}

  /// Fills in `loops`, `cost`, `cost_known` and `features`.
  void describe_work(FunctionProfile& function) const;
  /// Whether it went into every function that can be called.
  bool saw_everything() const { return state_.saw_everything; }
  bool allocates() const { return state_.allocates; }
  /// The body of the parallel loop that the function itself launches, if any.
  std::optional<uint32_t> loop_body() const { return state_.loop_body; }

 private:
  /// How often the present instruction runs.
  struct Weight {
    Polynomial exact = 1;
    Polynomial mean = 1;  ///< Closed.
    double by_depth = 1;  ///< For features.
    /// In the loop over a collapsed nest's rows: how many iterations all the rows have.
    std::optional<Polynomial> cells = {};
  };
  struct State {
    std::vector<Weight> weights{Weight()};
    std::vector<Call> active;  ///< Outermost first.
    std::set<uint32_t> seen_without_context;
    size_t nodes = 0;
    Polynomial shared_count;  ///< Of the latest loop that a team shares.
    Polynomial cost;
    bool cost_known = true;
    std::vector<LoopProfile> loops;
    CodeFeatures features;
    bool saw_everything = true;
    bool allocates = false;
    std::optional<uint32_t> loop_body;
  };

  void on_start(const Call& call) override;
  std::optional<Polynomial> on_call(const Call& call) override;
  void on_loop_begin(const FlowGraph& graph, const Loop& loop, OpenLoop open) override;
  void on_loop_end() override { state_.weights.pop_back(); }
  void on_access(const Access& access) override;
  void on_grow() override { state_.allocates = true; }

  void count(const OperationMix& operations);
  void charge(double operations);
  void note(Feature feature, double count);
  std::optional<Polynomial> range_of_body(const Loop& loop) const;
  bool claims_iterations(const FlowGraph& graph, const Loop& loop) const;
  std::optional<Polynomial> skip(const Call& call);
  std::optional<Polynomial> enter(const Call& call);
  void push_share(double share);
  void enter_uncounted(const Call& call);
  void recurse(Call call, const Call& earlier);
  std::optional<Polynomial> call_indirectly(Call call);
  std::optional<Polynomial> call_openmp(omp::Import import, const Call& call);
  std::optional<uint32_t> call_body(const Call& launch, std::vector<Polynomial> arguments);

  Program& program_;
  const CallGraph& calls_;
  const Effects& effects_;
  size_t allowance_;
  State state_;
};

}  // namespace ferry::profiler
