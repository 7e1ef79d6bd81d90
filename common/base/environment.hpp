// This process's environment variables.
#pragma once

#include <cstdlib>
#include <string>

namespace ferry {

/// Empty if it is not set, or if the process is set-user-ID and so cannot trust it.
inline std::string environment_value(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace ferry
