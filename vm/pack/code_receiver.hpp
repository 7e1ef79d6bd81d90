// How the offload client hands a server's native code to the device's tier.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vm/native/target.hpp"

namespace ferry {

struct WantedCode {
  Target target;                    ///< It is portable.
  std::vector<uint32_t> functions;  ///< Those that lack code, in ascending order.
};

/// Thread-safe, also while the program runs.
class CodeReceiver {
 public:
  virtual ~CodeReceiver() = default;

  /// Nothing unless code is missing and the device has no usable compiler. It starts no process.
  virtual std::optional<WantedCode> wanted_code() = 0;
  /// Checks a whole pack, which may hold any of the functions, installs its units, and saves them
  /// in the cache. Throws Error, whose message follows the pack's name.
  virtual void accept_code(std::string_view pack) = 0;

  /// From the first of these calls to the second, Tier::native waits for the server's code instead
  /// of failing. `reason` says why no more will come, and may be empty.
  virtual void expect_code() = 0;
  virtual void expect_no_code(const std::string& reason) = 0;
};

}  // namespace ferry
