// Links a program with the guest runtime that it needs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "compiler/driver/command_line.hpp"

namespace ferry::cc {

/// Returns the module, with its symbols and relocations. `inputs` are objects, libraries and the
/// user's flags, and `scratch` is a file to write. Throws ToolFailure or Error.
std::vector<uint8_t> link(const Arguments& inputs, const std::filesystem::path& scratch);

}  // namespace ferry::cc
