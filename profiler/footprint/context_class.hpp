// The class of a context, by the table in docs/profiling.md.
#pragma once

#include <optional>
#include <span>

#include "common/protocol/profile/profile.hpp"

namespace ferry::profiler {

/// An object, and how the function gets to it.
struct ContextPart {
  enum class Route : uint8_t { direct, parameter, pointer };
  ContextObject object;
  Route route = Route::pointer;
  std::optional<uint32_t> pointer_address;  ///< Of the global pointer, on that route.
  bool is_array = false;
  bool in_several_areas = false;  ///< Callers differ.
};

ContextClass classify(std::span<const ContextPart> parts, const FunctionType& type);

}  // namespace ferry::profiler
