// The C dialect: how a function's body accesses memory, makes calls and has effects.
#pragma once

#include <string>

#include "common/ir/ir.hpp"
#include "translator/c/unit_symbols.hpp"

namespace ferry {

/// The body without its braces. What it refers to is added to `symbols`. The accesses in `polled`
/// are made each time.
std::string write_c_body(const ir::Function& function, const std::set<ir::NodeId>& polled,
                         UnitSymbols& symbols);

}  // namespace ferry
