// The functions that AssemblyScript's standard library imports from "env".
#pragma once

#include <optional>
#include <string_view>

#include "vm/runtime/instance.hpp"

namespace ferry::wasi {

/// `abort` and `seed`. Its console, dates and files come through its WASI shim.
std::optional<HostFunction> assemblyscript_function(std::string_view name);

}  // namespace ferry::wasi
