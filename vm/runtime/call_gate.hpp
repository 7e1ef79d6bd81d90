// Lets calls of an intercepted function skip the Interceptor when their arguments are in a box.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ferry {

/// Only the one thread that called Thread::use_call_gates consults a gate, and only that thread may
/// touch anything but `shut`. A call from the host never passes it.
struct CallGate {
  static constexpr size_t max_limits = 8;

  /// Both ends are inside. An i32 is read as signed.
  struct Limit {
    uint32_t parameter = 0;  ///< Its position among all parameters. It must be an i32 or an i64.
    int64_t low = 0;
    int64_t high = 0;
  };

  std::atomic<bool> shut = true;
  uint32_t limit_count = 0;  ///< With none, every call passes an open gate.
  std::array<Limit, max_limits> limits;
  uint64_t passed = 0;  ///< How many calls have skipped the Interceptor.

  std::span<const Limit> box() const { return {limits.data(), limit_count}; }

  /// Counts the call if it may skip the Interceptor. `parameter` gives an argument by its position,
  /// and is asked in ascending order. Compiled code has the same test in TRY_BYPASS.
  [[gnu::always_inline]] bool try_pass(auto parameter) {
    if (shut.load(std::memory_order_relaxed)) return false;
    for (const Limit& limit : box()) {
      const int64_t value = parameter(limit.parameter);
      if (value < limit.low || value > limit.high) return false;
    }
    ++passed;
    return true;
  }
};

}  // namespace ferry
