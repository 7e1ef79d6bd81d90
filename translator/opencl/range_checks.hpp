// Replaces the checks of a counted loop's accesses by one check of each range, before the loop.
#pragma once

#include <vector>

#include "translator/opencl/address_spaces.hpp"

namespace ferry::opencl {

/// A call of this function index is the prelude's CHECK_STREAM, and has its arguments.
inline constexpr uint32_t stream_check = UINT32_MAX;

/// How the prelude numbers the origins of an address.
constexpr uint32_t space_of(Origin origin) {
  if (origin == Origin::shared || origin == Origin::context) return 0;
  return origin == Origin::own ? 1 : 2;
}

/// An access that needs no check of its own is left with an i64 for its address. Only accesses
/// that are sure to happen count, so no range goes past what the program itself would touch.
/// `spaces` has one entry for each node, before and after.
void hoist_range_checks(ir::Function& function, std::vector<Origin>& spaces);

}  // namespace ferry::opencl
