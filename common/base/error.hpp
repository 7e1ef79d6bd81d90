// The exception for failures that a user should read about.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace ferry {

/// The message names what failed, where, and what to do about it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "`what`: " followed by the description of `code`.
[[noreturn]] inline void fail_errno(std::string_view what, int code = errno) {
  fail("{}: {}", what, std::generic_category().message(code));
}

}  // namespace ferry
