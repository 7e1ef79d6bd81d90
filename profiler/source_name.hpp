// Names as a programmer would write them after `--only`.
#pragma once

#include <string>
#include <string_view>

namespace ferry::profiler {

/// Of a name from the name section: without C++'s parameters and result, and without the mangling
/// and the hash of Rust's.
std::string source_name(std::string_view linked);

}  // namespace ferry::profiler
