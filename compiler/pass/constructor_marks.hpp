// The symbol by which the driver can make the linker take an object that has constructors.
#pragma once

#include <cstddef>
#include <string_view>

namespace ferry {

/// Followed by hexadecimal digits that differ between the objects of a program.
inline constexpr std::string_view constructor_mark_prefix = "__ferry_constructors.";
inline constexpr size_t mark_digits = 16;

}  // namespace ferry
