// Runs a walker of one function, and reads its context from that.
#include "profiler/footprint/function_profiler.hpp"

#include "profiler/footprint/context.hpp"

namespace ferry::profiler {
namespace {

constexpr uint64_t steps_in_walkers = 24'000'000;
constexpr uint64_t steps_in_callers = 6'000'000;

}  // namespace

FunctionProfiler::FunctionProfiler(Program& program, const Effects& effects)
    : program_(program),
      effects_(effects),
      budget_(steps_in_walkers),
      callers_budget_(steps_in_callers),
      points_to_(program, effects, callers_budget_) {}

void FunctionProfiler::describe(FunctionProfile& function, Effort effort) {
  if (!try_to_describe(function, effort)) try_to_describe(function, {effort.steps / 2, 0});
}

bool FunctionProfiler::try_to_describe(FunctionProfile& function, Effort effort) try {
  const FlowGraph* graph = budget_.left() > 0 ? program_.graphs.of(function.index) : nullptr;
  if (!graph) return false;
  Budget budget(budget_, effort.steps);
  Atoms atoms(budget);
  Solver solver(atoms, Rigour::advice);
  FootprintWalker walker(program_, effects_, solver, effort.callee_nodes);
  walker.run(function.index, *graph);
  walker.describe_work(function);
  describe_context(function, walker, solver, program_, points_to_);
  // A parallel loop shows the features that the server will find in its body.
  if (const auto body = walker.loop_body(); body && !function.enclosing.empty()) {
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
