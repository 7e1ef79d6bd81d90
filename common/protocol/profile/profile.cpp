// What a function's profile means for one call.
#include "common/protocol/profile/profile.hpp"

#include <algorithm>

namespace ferry {
namespace {

/// When the profiler could not tell how far a call goes: to the end of the variable, if the address
/// is inside it, or else one element.
double extent_without_formula(const ContextObject& object, uint32_t address) {
  if (!object.size) return object.element_size;
  if (!object.offset) return *object.size;
  const uint32_t skipped = address - *object.offset;
  return skipped < *object.size ? *object.size - skipped : object.element_size;
}

std::optional<Range> resolve(const ContextObject& object, const CallState& call) {
  const std::optional<int64_t> first = object.address.evaluate_exactly(call);
  if (!first) return std::nullopt;
  const auto address = static_cast<uint32_t>(*first);
  const double extent =
      object.extent.evaluate(call).value_or(extent_without_formula(object, address));
  return Range{address, static_cast<uint32_t>(std::clamp<double>(extent, 0, UINT32_MAX)),
               object.read, object.write};
}

}  // namespace

std::string_view to_string(ContextClass context_class) {
  constexpr std::string_view names[] = {"locals-only",
                                        "global-scalar",
                                        "global-array",
                                        "pointer-to-global-scalar",
                                        "pointer-to-global-array",
                                        "local-value",
                                        "global-value",
                                        "local-reference",
                                        "local-array-reference",
                                        "global-reference",
                                        "global-array-reference",
                                        "heap",
                                        "mixed"};
  return names[static_cast<size_t>(context_class)];
}

std::string_view to_string(Area area) {
  constexpr std::string_view names[] = {"activation_record", "constant_pool", "heap"};
  return names[static_cast<size_t>(area)];
}

const FunctionProfile* Profile::find(uint32_t index) const {
  const auto found = std::ranges::lower_bound(functions, index, {}, &FunctionProfile::index);
  return found != functions.end() && found->index == index ? &*found : nullptr;
}

const FunctionProfile* Profile::find(std::string_view name) const {
  const auto found = std::ranges::find(functions, name, &FunctionProfile::name);
  return found != functions.end() ? &*found : nullptr;
}

bool passes_references(const FunctionType& type) {
  return std::ranges::any_of(type.parameters, is_reference) ||
         std::ranges::any_of(type.results, is_reference);
}

std::vector<Range> resolve_ranges(const FunctionProfile& function, std::span<const Value> arguments,
                                  MemoryView memory, uint32_t stack_pointer) {
  const CallState call{arguments, memory, stack_pointer};
  std::vector<Range> ranges;
  ranges.reserve(function.objects.size());
  for (const ContextObject& object : function.objects) {
    if (const std::optional<Range> range = resolve(object, call)) ranges.push_back(*range);
  }
  return disjoint_ranges(ranges, memory.size());
}

std::optional<double> estimate_cost(const FunctionProfile& function,
                                    std::span<const Value> arguments, MemoryView memory) {
  if (!function.cost_known) return std::nullopt;
  const std::optional<double> cost = function.cost.evaluate({arguments, memory});
  // A count that looks negative may be a large unsigned one.
  return cost >= 0.0 ? cost : std::nullopt;
}

double foreseen_cost(const FunctionProfile& function, std::span<const Value> arguments,
                     MemoryView memory) {
  return std::max(1.0, function.cost.evaluate({arguments, memory}).value_or(1));
}

}  // namespace ferry
