// Instantiates a module for the Runner.
#include "tests/translator/native_instance.hpp"

#include <sys/mman.h>

#include <map>

#include "common/wasm/initial_state.hpp"
#include "tests/support/tools.hpp"
#include "translator/call_plan.hpp"

namespace ferry::test {

PlainMemory::PlainMemory(const Module& module)
    : reservation_(guest_reservation, PROT_NONE),
      most_pages_(module.memory ? module.memory->max.value_or(max_memory_pages) : 0) {
  grow(module.memory ? module.memory->min : 0);
  write_initial_memory(module, bytes());
}

std::optional<uint32_t> PlainMemory::grow(uint32_t delta) {
  if (delta > most_pages_ - pages_) return std::nullopt;
  ::mprotect(base() + bytes().size(), size_t{delta} * page_size, PROT_READ | PROT_WRITE);
  return std::exchange(pages_, pages_ + delta);
}

void PlainMemory::protect(uint32_t page, int protection) {
  ::mprotect(base() + size_t{page} * page_size, page_size, protection);
}

std::vector<UnitSource> sources_for(const Module& module, std::span<const uint32_t> roots,
                                    Effort most) {
  const ir::CallGraph calls(module);
  const UnitWriter writer(module, calls, server_target);
  std::vector<UnitSource> sources;
  for (const PlannedUnit& unit : plan_call(module, calls, roots).units) {
    sources.push_back(writer.write(unit.functions, std::min(unit.most, most), unit.team_uses));
  }
  return sources;
}

std::vector<std::string> units_for(const Module& module, std::span<const uint32_t> roots,
                                   const TestCompiler& compiler) {
  static std::map<std::string, CodeCache> caches;
  const CodeCache& cache =
      caches.try_emplace(compiler.program, scratch_path("code"), CompilerOptions{compiler.program})
          .first->second;
  std::vector<std::string> units;
  for (const UnitSource& source : sources_for(module, roots, compiler.most)) {
    units.push_back(cache.read(cache.compile(source)).value());
  }
  return units;
}

NativeInstance::NativeInstance(std::shared_ptr<const Module> loaded, const TestCompiler& compiler,
                               RunnerOptions options)
    : module(std::move(loaded)),
      memory(*module),
      globals(initial_globals(*module)),
      runner(module, memory, options) {
  for (size_t i = 0; i < globals.size(); ++i) {
    const ConstantExpression& initial = *module->globals[i].initial;
    if (initial.kind == ConstantExpression::Kind::function) globals[i] = {initial.index + 1};
  }
  std::vector<uint32_t> functions;
  for (const Export& item : module->exports) {
    if (item.kind == ExternalKind::function) functions.push_back(item.index);
  }
  if (module->start) functions.push_back(*module->start);
  std::erase_if(functions, [&](uint32_t index) { return module->functions[index].imported(); });
  for (const std::string& unit : units_for(*module, functions, compiler)) runner.add(unit);
}

NativeInstance::NativeInstance(std::string_view text, const TestCompiler& compiler,
                               RunnerOptions options)
    : NativeInstance(load_module(assemble(text)), compiler, options) {}

Outcome NativeInstance::call(std::string_view name, const std::vector<Value>& arguments,
                             uint32_t depth) {
  return runner.call(module->find_export(name, ExternalKind::function).value(), arguments, globals,
                     depth);
}

}  // namespace ferry::test
