// The custom section that names functions, globals and data segments.
#pragma once

#include "vm/module/module.hpp"

namespace ferry {

/// A damaged name section does not make a module invalid: the names before the damage are kept.
void read_names(Module& module);

}  // namespace ferry
