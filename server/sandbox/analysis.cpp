#include "server/sandbox/analysis.hpp"

#include "common/base/text.hpp"
#include "common/protocol/wire.hpp"
#include "common/wasm/c_stack.hpp"
#include "profiler/profiler.hpp"
#include "server/sandbox/plan_text.hpp"
#include "translator/unit_plan.hpp"

namespace ferry::sandbox {
namespace {

ModuleSummary summarise(const Module& module) {
  if (const char* obstacle = wire::obstacle(module)) fail("{}", obstacle);
  ModuleSummary summary{.functions = static_cast<uint32_t>(module.functions.size()),
                        .memory_pages = module.memory ? module.memory->min : 0};
  for (const TableType& table : module.tables) summary.table_elements += table.limits.min;
  return summary;
}

FunctionPlan plan(const Module& module, uint32_t function, std::span<const uint32_t> compiled) {
  if (module.functions.at(function).imported() || passes_references(module.type_of(function))) {
    fail("function {} is not one that a server can run", function);
  }
  std::optional<uint32_t> stack_pointer_global;
  if (const auto stack = find_c_stack(module)) stack_pointer_global = stack->pointer_global;
  const auto proof = proven_footprint(module, function, stack_pointer_global);
  return {module.function_name(function), proof ? to_json(*proof) : "",
          plan_call(module, ir::CallGraph(module), std::span(&function, 1), compiled)};
}

std::string plan_module(const Module& module) {
  std::vector<uint32_t> functions;
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    if (!module.functions[index].imported()) functions.push_back(index);
  }
  std::string text;
  for (const auto& unit : plan_units(module, ir::CallGraph(module), functions))
    text += to_text(unit);
  return text;
}

std::string translate(const Module& module, const PlannedUnit& unit, const Target& target) {
  const ir::CallGraph calls(module);
  const UnitSource source =
      UnitWriter(module, calls, target).write(unit.functions, unit.most, unit.team_uses);
  return to_text(std::array{static_cast<uint32_t>(source.effort)}) + source.text;
}

}  // namespace

std::string analyse(std::vector<uint8_t> input, const std::string& task, const LoopCode& code) {
  std::string_view text = as_text(input);
  if (task == "plan") {
    const std::vector<uint32_t> compiled = take_numbers(text);
    return to_text(plan(*load_module({text.begin(), text.end()}), code.body, compiled));
  }
  if (task == "translate") {
    const Target target = take_target(text);
    const PlannedUnit unit = take_unit(text);
    return translate(*load_module({text.begin(), text.end()}), unit, target);
  }
  if (task == "function_name") return reload_module(std::move(input))->function_name(code.body);
  const auto module = load_module(std::move(input));
  if (task == "validate") return summarise(*module).text();
  if (task == "plan_module") return plan_module(*module);
  if (task == "translate_loop") return to_json(translate_to_opencl(*module, code));
  if (task == "profile_loop")
    return to_json(Profile{{KernelProfile(*module, code.body).body()}}, *module);
  return to_json(profile_module(*module, Detail::candidates), *module, Detail::candidates);
}

}  // namespace ferry::sandbox
