// Reads and writes the section that gives the size of a module's null guard.
#include "common/wasm/null_guard.hpp"

#include <algorithm>

#include "common/wasm/c_stack.hpp"
#include "common/wasm/static_data.hpp"

namespace ferry {
namespace {

constexpr uint8_t version = 1;
/// A small stack gives up no more than one part in so many, or else one unit.
constexpr uint32_t stack_parts = 16;

/// Whether the memory is the module's own, and starts with `size` bytes that hold no data.
bool has_room(const Module& module, uint32_t size) {
  const std::optional<std::vector<DataRange>> data = find_static_data(module);
  const auto is_clear = [size](const DataRange& range) { return range.start >= size; };
  return module.memory && !module.imports_memory && module.memory->min > 0 &&
         size <= largest_null_guard && data && std::ranges::all_of(*data, is_clear);
}

}  // namespace

uint32_t null_guard_of(const Module& module) {
  const CustomSection* section = module.find_custom_section(null_guard_section);
  if (section == nullptr || section->content.size() != 2 || section->content[0] != version) {
    return 0;
  }
  const uint32_t size = section->content[1] * null_guard_unit;
  return has_room(module, size) ? size : 0;
}

std::optional<std::vector<uint8_t>> choose_null_guard(const Module& module) {
  const std::optional<CStack> stack = find_c_stack(module);
  if (!stack || stack->low != 0 || stack->top < 2 * null_guard_unit) return std::nullopt;
  const uint32_t size = std::clamp(stack->top / stack_parts, null_guard_unit, largest_null_guard);
  if (!has_room(module, size)) return std::nullopt;
  return std::vector<uint8_t>{version, static_cast<uint8_t>(size / null_guard_unit)};
}

}  // namespace ferry
