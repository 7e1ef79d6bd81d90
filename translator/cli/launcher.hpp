// ferry-compile starts each C compiler through another copy of itself, which limits it and ties
// it to its parent.
#pragma once

#include "translator/c_compiler.hpp"

namespace ferry {

/// Options for a compiler that may take `memory`. It changes the environment, so call it before
/// any thread starts.
CompilerOptions launched_compiler(const std::string& program, uint64_t memory);

/// If this process was started as a launcher, it becomes the compiler. Throws Error.
void launch_if_asked(int count, char** arguments);

}  // namespace ferry
