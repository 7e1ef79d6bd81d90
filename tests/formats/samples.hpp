// The files in v1/ are what the first release wrote. Never make them again: a later version of a
// format gets a sample of its own, and these must still open.
#pragma once

#include "tests/end_to_end/harness.hpp"

namespace ferry::test {

inline std::filesystem::path sample(const char* name) {
  return source_path("tests/formats/v1") / name;
}

/// What program.wasm prints, as gcc's build of its sources does.
inline constexpr std::string_view sample_output = "3035452302 1455419931 127 2361059499\n";

}  // namespace ferry::test
