// Where a server keeps what it has compiled and learned, unless it is given --state.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "vm/support/error.hpp"

namespace ferry {

inline std::filesystem::path default_state() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  if (!variable("XDG_CACHE_HOME").empty()) return variable("XDG_CACHE_HOME") / "ferry";
  if (!variable("HOME").empty()) return variable("HOME") / ".cache/ferry";
  fail("there is no home folder for the server's caches; give --state DIR");
}

}  // namespace ferry
