// Finds the class of each object, and then what they have in common.
#include "profiler/footprint/context_class.hpp"

#include <algorithm>
#include <set>

namespace ferry::profiler {
namespace {

using enum ContextClass;
using Route = ContextPart::Route;

ContextClass class_of(const ContextPart& part, bool passes_values) {
  if (part.in_several_areas) return mixed;
  if (part.object.area == Area::heap) return heap;
  if (part.object.area == Area::activation_record) {
    return part.is_array ? local_array_reference : local_reference;
  }
  if (part.route == Route::parameter)
    return part.is_array ? global_array_reference : global_reference;
  if (part.route == Route::pointer) {
    return part.is_array ? pointer_to_global_array : pointer_to_global_scalar;
  }
  if (passes_values) return global_value;
  return part.is_array ? global_array : global_scalar;
}

}  // namespace

ContextClass classify(std::span<const ContextPart> parts, const FunctionType& type) {
  const bool passes_values = !type.parameters.empty() || !type.results.empty();
  std::set<ContextClass> classes;
  for (const ContextPart& part : parts) {
    // A global pointer belongs with what it points to.
    const auto is_pointed_to = [&](const ContextPart& other) {
      return other.route == Route::pointer && other.pointer_address == part.object.offset;
    };
    if (part.route == Route::direct && !part.is_array && std::ranges::any_of(parts, is_pointed_to))
      continue;
    // The launcher of a parallel region reads a variable of the OpenMP runtime.
    if (part.object.symbol.starts_with("__ferry_")) continue;
    classes.insert(class_of(part, passes_values));
  }
  // An array's class covers scalars that are reached in the same way.
  for (const auto& [array, scalar] : {std::pair(global_array, global_scalar),
                                      std::pair(pointer_to_global_array, pointer_to_global_scalar),
                                      std::pair(local_array_reference, local_reference),
                                      std::pair(global_array_reference, global_reference)}) {
    if (classes.contains(array)) classes.erase(scalar);
  }
  if (classes.empty()) return passes_values ? local_value : locals_only;
  return classes.size() == 1 ? *classes.begin() : mixed;
}

}  // namespace ferry::profiler
