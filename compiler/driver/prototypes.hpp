// Makes a call work although its file declares the function with another type than it has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "compiler/driver/command_line.hpp"

namespace ferry::cc {

/// As `link`. Where the linker would make such a call trap, it reaches the function as it would on
/// Linux: spare arguments and results are dropped, and missing ones are zero. Throws Error where
/// the two sides disagree about the type of a value.
std::vector<uint8_t> link_with_adapters(Arguments inputs, const std::filesystem::path& scratch);

}  // namespace ferry::cc
