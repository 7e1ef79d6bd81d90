// The custom section that names functions, globals and data segments.
#pragma once

#include "common/wasm/module.hpp"

namespace ferry {

/// A damaged name section does not make a module invalid: the names before the damage are kept.
void read_names(Module& module);

/// Turns "_ZN4core9panicking5panic17h0123456789abcdefE" into "core::panicking::panic", and leaves
/// any other kind of name alone. Linkers demangle C++'s names, but rustc tells them not to.
std::string demangle_rust(std::string_view name);

}  // namespace ferry
