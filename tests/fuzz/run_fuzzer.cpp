// Fuzzes what follows validation: instantiates a module, compiles every function for the
// interpreter, and runs some of them for a moment.
#include <algorithm>

#include "common/wasm/exception.hpp"
#include "vm/api/watchdog.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry {
namespace {

constexpr uint32_t memory_pages = 32;
constexpr uint32_t most_calls = 32;

/// Something of the right type, whatever the import is.
External stand_in(const Module& module, const Import& import) {
  switch (import.kind) {
    case ExternalKind::function:
      return HostFunction{module.type_of(import.index),
                          [](Thread&, std::span<const Value>, std::span<Value> results) {
                            std::ranges::fill(results, Value{});
                            return Trap::none;
                          }};
    case ExternalKind::table:
      return std::make_shared<Table>(module.tables[import.index]);
    case ExternalKind::memory:
      return std::make_shared<Memory>(*module.memory, memory_pages);
    case ExternalKind::tag:
      return TagInstance{module.type_of_tag(import.index), new_tag_id()};
    default:
      const Global& global = module.globals[import.index];
      return std::make_shared<GlobalInstance>(GlobalInstance{global.type, global.is_mutable, {}});
  }
}

void call_functions(Instance& instance) {
  static Thread* running = nullptr;
  static api::Watchdog watchdog([] { running->interrupt(); });
  const Module& module = instance.module();
  Thread thread(instance, {.max_call_depth = 200, .stack_bytes = 1 << 20});
  running = &thread;
  watchdog.arm(std::chrono::milliseconds(2));
  for (uint32_t i = 0; i < std::min<size_t>(module.functions.size(), most_calls); ++i) {
    const FunctionType& type = module.type_of(i);
    std::vector<Value> arguments;
    for (const ValueType parameter : type.parameters) {
      arguments.push_back({is_reference(parameter) ? 0 : (module.bytes.size() + i) % 5});
    }
    std::vector<Value> results(type.results.size());
    if (thread.call(i, arguments, results) != Trap::none) thread.backtrace();
  }
  watchdog.disarm();
}

/// Whether the bytes were a module that can be instantiated.
bool exercise(std::vector<uint8_t> bytes) {
  std::optional<Instance> instance;
  try {
    const auto module = load_module(std::move(bytes));
    instance.emplace(
        module, [&](const Import& import) { return stand_in(*module, import); },
        InstanceOptions{.max_memory_pages = memory_pages});
  } catch (const Error&) {
    return false;
  }
  const Module& module = instance->module();
  for (uint32_t i = module.imported_functions(); i < module.functions.size(); ++i) {
    instance->body(instance->function(i));
  }
  if (instance->initialize() == Trap::none) call_functions(*instance);
  return true;
}

}  // namespace
}  // namespace ferry

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  // Minus one keeps an input out of the corpus, so that mutations start from valid modules.
  return ferry::exercise({bytes, bytes + size}) ? 0 : -1;
}
