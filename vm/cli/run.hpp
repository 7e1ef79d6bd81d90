// `ferry run`, and the exit statuses of `ferry`.
#pragma once

#include <string>
#include <vector>

#include "vm/support/error.hpp"

namespace ferry::cli {

inline constexpr int status_failed = 1;
inline constexpr int status_usage = 2;
inline constexpr int status_trapped = 134;

/// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Takes what follows the verb, and returns the exit status. Throws Error.
int run(std::vector<std::string> arguments);

}  // namespace ferry::cli
