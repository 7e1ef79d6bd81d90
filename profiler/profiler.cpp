// Runs the analyses in order and gathers a profile.
#include "profiler/profiler.hpp"

#include "profiler/effects.hpp"

namespace ferry {
namespace {

using namespace profiler;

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
  return profile;
}

std::optional<ProvenFootprint> proven_footprint(const Module&, uint32_t, std::optional<uint32_t>) {
  return std::nullopt;
}

}  // namespace ferry
