// The custom section that names functions, globals and data segments.
#pragma once

#include "common/wasm/module.hpp"

namespace ferry {

/// A damaged name section does not make a module invalid: the names before the damage are kept.
void read_names(Module& module);

/// Turns "_ZN3app5solveEv" into "app::solve", and leaves a name of any other form alone. A general
/// demangler is avoided, since a hostile name can make one run for long.
std::string demangle_path(std::string_view name);

/// Turns "_ZN4core9panicking5panic17h0123456789abcdefE" into "core::panicking::panic", even if a
/// linker has added a suffix or demangled it as C++. Leaves other languages' names alone.
std::string demangle_rust(std::string_view name);

}  // namespace ferry
