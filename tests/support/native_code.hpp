// Gives an instance's native tier the code of chosen functions.
#pragma once

#include <vector>

#include "translator/c/unit_writer.hpp"
#include "vm/tier/device_tier.hpp"

namespace ferry::test {

std::vector<uint32_t> own_functions(const Module& module);

/// Compiles the functions as one unit, and installs it. Without a `compiler`, it is FERRY_SPEC_CC
/// or clang, which also works under an emulator.
void install(DeviceTier& tier, std::span<const uint32_t> functions, Effort effort = Effort::full,
             std::string_view compiler = {});

}  // namespace ferry::test
