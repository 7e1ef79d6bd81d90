// The names by which the front end, the pass and the driver tell one another of private variables.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ferry {

/// What FERRY_PRIVATE annotates a declaration with.
inline constexpr std::string_view private_annotation = "ferry.private";
/// The private variables that the front end has seen in the source that is being compiled. Clang
/// itself tells the pass only of those that the source defines.
inline std::set<std::string> private_symbols;
/// For each of the others, the pass defines a symbol of this prefix and the variable's own symbol.
inline constexpr std::string_view declared_private_prefix = "ferry.declared_private.";

}  // namespace ferry
