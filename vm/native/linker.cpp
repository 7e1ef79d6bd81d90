#include "vm/native/linker.hpp"

#include <algorithm>
#include <utility>

#include "common/wasm/initial_state.hpp"

namespace ferry {
namespace {

constexpr uint32_t no_type = UINT32_MAX;

/// Compiled code reads these pointers at any time.
template <typename T>
void publish(T*& place, T* value) {
  __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

}  // namespace

Linker::Linker(const Module& module, const FerryInstance& instance, std::span<const uint32_t> table)
    : module_(module),
      instance_(instance),
      slots_(table.size(), {nullptr, no_type, 0}),
      bypasses_(module.functions.size()),
      functions_(module.functions.size()) {
  for (size_t element = 0; element < table.size(); ++element) {
    const uint32_t function = table[element];
    if (function == null_function) continue;
    FerrySlot& slot = slots_[element];
    slot.type = module.canonical_types[module.functions[function].type_index];
    slot.mark = function + 1;
    functions_[function].users.push_back(&slot.code);
  }
  instance_.slots = slots_.data();
  instance_.slot_count = static_cast<uint32_t>(slots_.size());
  instance_.bypasses = bypasses_.data();
}

std::vector<uint32_t> Linker::add(std::string_view library) {
  UnitImage image(library);
  const FerryUnit& unit = image.unit();
  const std::span links(unit.links, unit.link_count);
  const std::span defined(unit.functions, unit.function_count);
  const auto require = [&](uint32_t function, uint32_t first) {
    if (function < first || function >= functions_.size()) {
      fail("the compiled code is of another module");
    }
  };
  for (const FerryLink& link : links) require(link.index, 0);
  for (const FerryFunction& function : defined) {
    require(function.index, module_.imported_functions());
  }
  *unit.instance = instance_;

  const std::lock_guard lock(mutex_);
  newest_ = &units_.emplace_front(Loaded{std::move(image), newest_});
  const std::span stubs(unit.stubs, unit.stub_count);
  for (FerrySlot& slot : slots_) {
    if (slot.code != nullptr) continue;
    const uint32_t type = __atomic_load_n(&slot.type, __ATOMIC_RELAXED);
    const auto stub = std::ranges::lower_bound(stubs, type, {}, &FerryStub::type);
    if (stub != stubs.end() && stub->type == type) publish(slot.code, stub->code);
  }
  for (FerryLink& link : links) {
    Function& callee = functions_[link.index];
    if (const FerryFunction* const compiled = callee.compiled) {
      link.code = compiled->code;
    } else {
      callee.users.push_back(&link.code);
    }
  }
  for (const FerryFunction& compiled : defined) {
    if (compiled.intercepted == nullptr) continue;
    Function& function = functions_[compiled.index];
    *compiled.intercepted = function.intercepted;
    function.flags.push_back(compiled.intercepted);
    if (function.compiled == nullptr) publish(bypasses_[compiled.index].code, compiled.code);
  }
  std::vector<uint32_t> added;
  for (const FerryFunction& compiled : defined) {
    Function& function = functions_[compiled.index];
    if (function.compiled != nullptr) continue;
    function.compiled = &compiled;
    for (FerryCode** const user : std::exchange(function.users, {})) publish(*user, compiled.code);
    added.push_back(compiled.index);
  }
  return added;
}

bool Linker::holds(uintptr_t address) const {
  for (const Loaded* unit = newest_; unit != nullptr; unit = unit->next) {
    if (unit->image.holds(address)) return true;
  }
  return false;
}

void Linker::intercept(uint32_t index, bool on, FerryGate* gate) {
  const std::lock_guard lock(mutex_);
  publish(bypasses_[index].gate, gate);
  functions_[index].intercepted = on;
  for (unsigned char* const flag : functions_[index].flags) {
    __atomic_store_n(flag, on, __ATOMIC_RELEASE);
  }
}

void Linker::forget_table() {
  if (table_forgotten_.exchange(true)) return;
  for (FerrySlot& slot : slots_) __atomic_store_n(&slot.type, no_type, __ATOMIC_RELEASE);
}

}  // namespace ferry
