// Finds the stack that compilers for C-like languages keep in linear memory.
#pragma once

#include <cstdint>
#include <optional>

#include "common/wasm/module.hpp"

namespace ferry {

/// The stack grows down from `top` to `low`. No data segment lies between them.
struct CStack {
  uint32_t pointer_global = 0;
  uint32_t low = 0;
  uint32_t top = 0;  ///< The pointer's first value.
  /// Whether `low` is known to be the stack's own end, as it is when the stack comes first in
  /// memory or the module exports its bounds. Otherwise `low` is where the data segments end, and
  /// zero-initialised variables may lie above it: bytes below the pointer are then not surely dead.
  bool exact = false;
};

/// Goes by the name `__stack_pointer` or, without names, by how functions use the globals. May
/// read every function's first instructions, so keep the answer.
std::optional<CStack> find_c_stack(const Module& module);

}  // namespace ferry
