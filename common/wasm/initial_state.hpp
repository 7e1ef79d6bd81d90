// A module's globals, tables and memory just after instantiation, before its start function, for
// those who need them without an instance.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry {

/// Whether it imports nothing but functions and its memory. The functions below require this.
inline bool is_self_contained(const Module& module) {
  return module.imports.size() == module.imported_functions() + module.imports_memory;
}

/// References are given as null.
std::vector<Value> initial_globals(const Module& module);

inline constexpr uint32_t null_function = UINT32_MAX;

/// The function index, or null_function, in each element of each table. Throws Error if a segment
/// does not fit.
std::vector<std::vector<uint32_t>> initial_tables(const Module& module);

/// Copies the active data segments into `memory`, which holds zeroes. Throws Error if one does not
/// fit.
void write_initial_memory(const Module& module, std::span<uint8_t> memory);

}  // namespace ferry
