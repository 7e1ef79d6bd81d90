// Translates functions, and all that they can reach, to the C source of one shared library.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/wasm/module.hpp"

namespace ferry {

/// native_abi.h says what the library exports. Throws Error if the code cannot be translated.
std::string translate_to_c(const Module& module, std::span<const uint32_t> functions);

}  // namespace ferry
