// Runs the analyses in order and gathers a profile.
#include "profiler/profiler.hpp"

#include "profiler/context.hpp"

namespace ferry {
namespace {

using namespace profiler;

constexpr uint64_t steps_in_surveys = 24'000'000;
constexpr uint64_t steps_in_callers = 6'000'000;

struct Effort {
  uint64_t steps;
  size_t callee_nodes;
};
constexpr Effort candidate_effort{1'500'000, 20'000};
constexpr Effort other_effort{150'000, 1'500};

bool is_listed(const Program& program, uint32_t function) {
  const FunctionFacts* facts = program.facts.function(function);
  return facts ? facts->role != FunctionFacts::Role::helper : !program.facts.from_ferry_cc;
}

FunctionProfile identify(const Program& program, uint32_t index) {
  FunctionProfile function;
  function.index = index;
  function.name = program.name(index);
  if (const FunctionFacts* facts = program.facts.function(index)) {
    function.enclosing = facts->enclosing;
    function.file = facts->file;
    function.line = facts->line;
    function.prefers_server = facts->prefers_server;
    for (const ParameterFacts& parameter : facts->parameters) {
      function.parameter_names.push_back(parameter.name);
    }
  }
  return function;
}

/// This only explains, and saves a trip. The device keeps private bytes whatever a profile says.
void pin_if_private(FunctionProfile& function, const Facts& facts) {
  for (const ContextObject& object : function.objects) {
    const Variable* variable = object.offset ? facts.variable_at(*object.offset) : nullptr;
    if (!function.offloadable || !variable || !variable->is_private) continue;
    function.offloadable = function.candidate = false;
    function.reason = "it uses the private variable " + variable->name;
  }
}

class Surveyor {
 public:
  Surveyor(Program& program, const CallGraph& calls, const Effects& effects)
      : program_(program),
        calls_(calls),
        effects_(effects),
        origins_(program, calls, effects, callers_budget_) {}

  /// Leaves the function as it is if that takes too long even without its callees.
  void describe(FunctionProfile& function, Effort effort) {
    if (!try_to_describe(function, effort)) try_to_describe(function, {effort.steps / 2, 0});
  }

 private:
  bool try_to_describe(FunctionProfile& function, Effort effort) try {
    const FlowGraph* graph = budget_.left() > 0 ? program_.graphs.of(function.index) : nullptr;
    if (!graph) return false;
    Budget budget(budget_, effort.steps);
    Atoms atoms(budget);
    Solver solver(atoms, Rigour::advice);
    Survey survey(program_, calls_, effects_, solver, effort.callee_nodes);
    survey.run(function.index, *graph);
    survey.describe_work(function);
    describe_context(function, survey, solver, program_, origins_);
    return true;
  } catch (const OverBudget&) {
    return false;
  }

  Program& program_;
  const CallGraph& calls_;
  const Effects& effects_;
  Budget budget_{steps_in_surveys};
  Budget callers_budget_{steps_in_callers};
  Origins origins_;
};

}  // namespace

Profile profile_module(const Module& module) {
  Program program(module);
  const CallGraph calls(program);
  const Effects effects(program, calls);
  Profile profile;
  for (uint32_t index = module.imported_functions(); index < module.functions.size(); ++index) {
    if (!is_listed(program, index)) continue;
    effects.describe(profile.functions.emplace_back(identify(program, index)));
  }
  // Candidates come first, in case the budget runs out.
  Surveyor surveyor(program, calls, effects);
  for (FunctionProfile& function : profile.functions) {
    if (function.candidate) surveyor.describe(function, candidate_effort);
  }
  for (FunctionProfile& function : profile.functions) {
    if (!function.candidate) surveyor.describe(function, other_effort);
    pin_if_private(function, program.facts);
  }
  return profile;
}

}  // namespace ferry
