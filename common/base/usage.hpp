// What all of Ferry's commands share: the version and the exit statuses.
#pragma once

#include <cstdio>

#include "common/base/error.hpp"

namespace ferry::cli {

inline constexpr const char* version_line = "ferry " FERRY_VERSION;

inline constexpr int status_failed = 1;
inline constexpr int status_usage = 2;
inline constexpr int status_trapped = 134;

/// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// For a `main` to return, once it has caught `error`.
inline int report_failure(const char* command, const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", command, error.what());
  return dynamic_cast<const UsageError*>(&error) != nullptr ? status_usage : status_failed;
}

}  // namespace ferry::cli
