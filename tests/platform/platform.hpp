// Builds the programs of this folder, and runs them on a chosen tier.
#pragma once

#include <gmock/gmock.h>

#include "tests/end_to_end/harness.hpp"

namespace ferry::test {

inline const Words both_tiers = {"interpreter", "native"};

/// The source of one of tests/platform/programs.
std::filesystem::path platform_source(const std::string& name);

/// Its module.
std::filesystem::path platform_module(const std::string& name, const Words& flags = {});

/// As run_reported, and the test fails unless all of the program ran on `tier`.
Ran run_on_tier(const std::string& tier, const std::filesystem::path& module, Words flags = {},
                const Words& arguments = {});

}  // namespace ferry::test
