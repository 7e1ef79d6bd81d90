// Names as a programmer would write them after `--only`.
#pragma once

#include <string>
#include <string_view>

namespace ferry::profiler {

/// Without the prefix of the wrappers that make library functions safe in a parallel region.
std::string_view without_wrapper(std::string_view name);

/// Of a name from the name section: without C++'s parameters and result, and without the mangling
/// and the hash of Rust's.
std::string source_name(std::string_view linked);

}  // namespace ferry::profiler
