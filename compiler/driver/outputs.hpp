// Runs compilations so that each file they make replaces the old one whole or not at all.
#pragma once

#include <filesystem>

#include "compiler/driver/command_line.hpp"

namespace ferry::cc {

/// Compiles `source` on the way to `product`. The list of dependencies, if the user asks for one,
/// is named after the product and has it as its target.
void compile_for(const std::filesystem::path& product, const CommandLine& line,
                 const Source& source, Arguments extra);

/// Makes what -c, -S, -E and the like ask for.
void compile_to_output(const CommandLine& line, const Source& source);

}  // namespace ferry::cc
