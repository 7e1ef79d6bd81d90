// The largest module that Ferry loads. With these, no count in a module costs more than a constant
// factor of its bytes. docs/running.md lists them.
#pragma once

#include <cstdint>

namespace ferry::module_limits {

inline constexpr uint32_t bytes = 256 << 20;
/// Types, functions, tags, globals, imports, exports, segments and custom sections: of each.
inline constexpr uint32_t items = 1'000'000;
inline constexpr uint32_t tables = 1'000;
/// The initial elements of all tables together.
inline constexpr uint32_t table_elements = 10'000'000;
/// Parameters, and results, of one function or block.
inline constexpr uint32_t arity = 1'000;
/// Of one function, parameters included.
inline constexpr uint32_t locals = 50'000;
inline constexpr uint32_t locals_in_module = 50'000'000;
inline constexpr uint32_t nesting = 100'000;
inline constexpr uint32_t operand_stack = 50'000;
/// How many values all calls, blocks and branches may pass: this many for each byte of the module,
/// and `items` more.
inline constexpr uint32_t operands_per_byte = 16;

}  // namespace ferry::module_limits
