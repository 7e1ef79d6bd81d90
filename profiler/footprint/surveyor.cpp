// Runs a survey of one function, and reads its context from that.
#include "profiler/footprint/surveyor.hpp"

#include "profiler/footprint/context.hpp"

namespace ferry::profiler {
namespace {

constexpr uint64_t steps_in_surveys = 24'000'000;
constexpr uint64_t steps_in_callers = 6'000'000;

}  // namespace

Surveyor::Surveyor(Program& program, const CallGraph& calls, const Effects& effects)
    : program_(program),
      calls_(calls),
      effects_(effects),
      budget_(steps_in_surveys),
      callers_budget_(steps_in_callers),
      origins_(program, calls, effects, callers_budget_) {}

void Surveyor::describe(FunctionProfile& function, Effort effort) {
  if (!try_to_describe(function, effort)) try_to_describe(function, {effort.steps / 2, 0});
}

bool Surveyor::try_to_describe(FunctionProfile& function, Effort effort) try {
  const FlowGraph* graph = budget_.left() > 0 ? program_.graphs.of(function.index) : nullptr;
  if (!graph) return false;
  Budget budget(budget_, effort.steps);
  Atoms atoms(budget);
  Solver solver(atoms, Rigour::advice);
  Survey survey(program_, calls_, effects_, solver, effort.callee_nodes);
  survey.run(function.index, *graph);
  survey.describe_work(function);
  describe_context(function, survey, solver, program_, origins_);
  // A parallel loop shows the features that the server will find in its body.
  if (const auto body = survey.loop_body(); body && !function.enclosing.empty()) {
    FunctionProfile inside;
    inside.index = *body;
    describe(inside, effort);
    function.features = inside.features;
  }
  return true;
} catch (const OverBudget&) {
  return false;
}

}  // namespace ferry::profiler
