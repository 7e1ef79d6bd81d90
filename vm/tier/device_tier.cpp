#include "vm/tier/device_tier.hpp"

#include <cstddef>

#include "common/wasm/initial_state.hpp"
#include "common/wasm/limits.hpp"
#include "common/wasm/worker_tls.hpp"
#include "vm/tier/compiled_thread.hpp"

namespace ferry {
namespace {

static_assert(CallMarks::first_flag == FERRY_INDIRECT);
static_assert(module_limits::arity == FERRY_MOST_PARAMETERS);
static_assert(MemoryGuard::margin_bytes == FERRY_MEMORY_MARGIN);
static_assert(sizeof(CallGate) == sizeof(FerryGate) &&
              offsetof(CallGate, limit_count) == offsetof(FerryGate, limit_count) &&
              offsetof(CallGate, limits) == offsetof(FerryGate, limits) &&
              offsetof(CallGate, passed) == offsetof(FerryGate, passed));

/// Calls of a larger table's later elements take the slow way.
constexpr uint32_t most_slots = 1 << 20;
/// The interpreter runs this much straight bytecode in the time that it needs to enter a unit.
constexpr size_t bytes_worth_entering = 128;

Target target_for(const Instance& instance) {
  if (!Target::this_architecture()) fail("there is no native code for this processor");
  instance.memory().check_protectable();
  return {.explicit_bounds = instance.memory().guard() != MemoryGuard::Kind::full};
}

/// The functions of table 0, unless another instance can change it.
std::vector<uint32_t> own_table(const Instance& instance) {
  const Module& module = instance.module();
  const auto is_table = [](const Import& import) { return import.kind == ExternalKind::table; };
  if (module.tables.empty() || module.tables[0].element != ValueType::funcref ||
      std::ranges::any_of(module.imports, is_table)) {
    return {};
  }
  const Table& table = instance.table(0);
  std::vector<uint32_t> functions;
  for (const Reference element : std::span(table.data(), std::min(table.size(), most_slots))) {
    const auto* function = reinterpret_cast<FunctionInstance*>(static_cast<uintptr_t>(element));
    functions.push_back(function != nullptr && function->instance == &instance ? function->index
                                                                               : null_function);
  }
  return functions;
}

}  // namespace

DeviceTier::DeviceTier(Instance& instance, uint32_t max_call_depth)
    : instance_(instance),
      max_call_depth_(max_call_depth),
      target_(target_for(instance)),
      marks_(instance.module()),
      tls_base_(find_tls_base(instance.module())),
      linker_(instance.module(), describe_instance(), own_table(instance)),
      samples_(instance.module().functions.size()) {
  instance.set_tier(this);
}

DeviceTier::~DeviceTier() { instance_.set_tier(nullptr); }

FerryInstance DeviceTier::describe_instance() {
  const Module& module = instance_.module();
  for (uint32_t index = 0; index < module.globals.size(); ++index) {
    globals_.push_back(reinterpret_cast<FerryU64*>(&instance_.global(index).value));
  }
  const Memory& memory = instance_.memory();
  FerryInstance shared{};
  shared.memory = memory.data();
  shared.memory_limit = FerryWord{memory.max_pages()} * page_size;
  shared.context_mask = CallTrace::context_mask(max_call_depth_);
  shared.memory_pages = reinterpret_cast<const FerryU32*>(&memory.page_count());
  shared.globals = globals_.data();
  shared.clears_frames = instance_.clears_frames();
  if (!module.functions.empty()) {
    shared.first_reference = reinterpret_cast<uintptr_t>(&instance_.function(0));
  }
  shared.reference_step = sizeof(FunctionInstance);
  CompiledThread::provide_services(shared);
  return shared;
}

void DeviceTier::install(std::string_view library) {
  instance_.memory().protect();
  for (const uint32_t function : linker_.add(library)) {
    instance_.note_native(
        function, linker_.find(function)->intercepted != nullptr ||
                      instance_.module().functions[function].body.size() > bytes_worth_entering);
  }
}

bool DeviceTier::has_interpreted(uint32_t function) const {
  return instance_.function(function).body != nullptr;
}

void DeviceTier::sample() {
  const std::lock_guard lock(mutex_);
  for (CompiledThread* thread : threads_) thread->sample();
}

std::vector<uint32_t> DeviceTier::samples() const {
  const std::lock_guard lock(mutex_);
  return samples_;
}

std::unique_ptr<NativeThread> DeviceTier::make_thread(Thread& thread) {
  return std::make_unique<CompiledThread>(*this, thread);
}

void DeviceTier::intercept(uint32_t function, bool on) {
  linker_.intercept(function, on,
                    reinterpret_cast<FerryGate*>(instance_.function(function).gate.load()));
}

void DeviceTier::note_sample(uint32_t function) {
  const std::lock_guard lock(mutex_);
  ++samples_[function];
}

}  // namespace ferry
