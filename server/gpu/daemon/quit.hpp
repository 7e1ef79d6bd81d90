// Ends ferry-opencl, which makes the server start the drivers afresh.
#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

namespace ferry::opencl {

/// Without running the drivers' own exit handlers, which may hang too.
[[noreturn]] inline void quit(std::string_view reason) {
  fmt::print(stderr, "ferry-opencl: {}\n", reason);
  std::_Exit(1);
}

}  // namespace ferry::opencl
