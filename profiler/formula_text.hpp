// Formulas as people write them.
#pragma once

#include <span>
#include <string>

#include "vm/profile/expression.hpp"

namespace ferry {

/// Such as "256*entries + 4". An argument with no name is "arg0", and memory at x is "[x]".
std::string to_text(const Expression& formula, std::span<const std::string> argument_names);

}  // namespace ferry
