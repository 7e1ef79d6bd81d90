// Formulas as people write them.
#pragma once

#include <string>

#include "common/protocol/profile/profile.hpp"

namespace ferry {

/// Such as "256*entries + 4". An argument with no name is "arg0", and memory at x is "[x]"
/// unless it is one of the function's variables.
std::string to_text(const Expression& formula, const FunctionProfile& function);

}  // namespace ferry
