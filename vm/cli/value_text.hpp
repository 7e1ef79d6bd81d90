// The arguments and results of --invoke, as text.
#pragma once

#include <optional>
#include <string>

#include "common/wasm/types.hpp"

namespace ferry::cli {

/// Integers are decimal or 0x hexadecimal, signed or not. A v128 is 0x and up to 32 digits, and a
/// reference is "null". Gives nothing for text that is no value of `type`.
std::optional<Value> parse_value(ValueType type, const std::string& text);

/// Integers are signed, and floating-point numbers have the fewest digits that read back exactly.
std::string format_value(ValueType type, Value value);

}  // namespace ferry::cli
