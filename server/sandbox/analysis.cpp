#include "server/sandbox/analysis.hpp"

#include "common/protocol/wire.hpp"
#include "common/wasm/c_stack.hpp"
#include "profiler/profiler.hpp"
#include "translator/c/c_dialect.hpp"

namespace ferry::sandbox {
namespace {

ModuleSummary summarise(const Module& module) {
  if (const char* obstacle = wire::obstacle(module)) fail("{}", obstacle);
  ModuleSummary summary{.functions = static_cast<uint32_t>(module.functions.size()),
                        .memory_pages = module.memory ? module.memory->min : 0};
  for (const TableType& table : module.tables) summary.table_elements += table.limits.min;
  return summary;
}

std::string translate(const Module& module, uint32_t function) {
  if (module.functions.at(function).imported() || passes_references(module.type_of(function))) {
    fail("function {} is not one that a server can run", function);
  }
  std::optional<uint32_t> stack_pointer_global;
  if (const auto stack = find_c_stack(module)) stack_pointer_global = stack->pointer_global;
  const auto proof = proven_footprint(module, function, stack_pointer_global);
  return (proof ? to_json(*proof) : "") + '\0' + translate_to_c(module, std::span(&function, 1));
}

}  // namespace

std::string analyse(std::vector<uint8_t> bytes, const std::string& task, const LoopCode& code) {
  if (task == "function_name") return reload_module(std::move(bytes))->function_name(code.body);
  const auto module = load_module(std::move(bytes));
  if (task == "validate") return summarise(*module).text();
  if (task == "translate") return translate(*module, code.body);
  if (task == "translate_loop") return to_json(translate_to_opencl(*module, code));
  if (task == "profile_loop")
    return to_json(Profile{{KernelProfile(*module, code.body).body()}}, *module);
  return to_json(profile_module(*module, Detail::candidates), *module, Detail::candidates);
}

}  // namespace ferry::sandbox
