// Type-checks function bodies.
#pragma once

#include "common/wasm/module.hpp"

namespace ferry {

/// Checks every body of a module whose other sections are valid. Throws LoadError.
void validate_functions(const Module& module, bool has_data_count);

}  // namespace ferry
