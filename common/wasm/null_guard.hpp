// The low end of memory that a module from `ferry cc` gives up, so that a null pointer traps.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry {

/// Holds two bytes: the version, and the guard's size in units.
inline constexpr std::string_view null_guard_section = "ferry.null_guard";

inline constexpr uint32_t null_guard_unit = 4096;
inline constexpr uint32_t largest_null_guard = page_size;

/// How many of the memory's first bytes no instruction may access: a multiple of the unit, within
/// the first memory. It is zero unless the module has the section and keeps no data there.
uint32_t null_guard_of(const Module& module);

/// The section's content for a linked module. The guard is cut from the far end of the C stack, so
/// there is none unless that comes first in memory.
std::optional<std::vector<uint8_t>> choose_null_guard(const Module& module);

}  // namespace ferry
