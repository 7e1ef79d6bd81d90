// Reads a function's type in the form that messages print it.
#pragma once

#include <string_view>

#include "common/wasm/types.hpp"

namespace ferry::api {

/// Such as "(i32, i32) -> f64", "() -> (i32, i64)" or "() -> ()". Throws Error.
FunctionType parse_function_type(std::string_view text);

}  // namespace ferry::api
