// Type-checks function bodies.
#pragma once

#include "vm/module/module.hpp"

namespace ferry {

/// Checks every body of a module whose other sections are valid, and records each function's
/// max_stack_height. Throws LoadError.
void validate_functions(Module& module, bool has_data_count);

}  // namespace ferry
