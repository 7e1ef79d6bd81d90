// The time that functions without code have spent in the interpreter, and what it justifies.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "vm/pack/pack.hpp"

namespace ferry {

/// What one run leaves for the next, so that short runs add up.
struct Heat {
  using Duration = std::chrono::milliseconds;

  /// Less than this is not worth starting a compiler for.
  static constexpr Duration worth_compiling{50};

  /// A note that is damaged, or another pack's, has no heat.
  static Heat decode(const PackCodec& codec, std::string_view note);
  std::string encode(const PackCodec& codec) const;

  Duration total() const;
  /// Those that have time, the hottest first.
  std::vector<uint32_t> hot_functions() const;
  /// Those that have run, but too briefly to be sampled.
  std::vector<uint32_t> other_functions() const;

  /// For each function that has run.
  std::map<uint32_t, Duration> times;
  /// How long a run last waited at its end without getting a unit.
  Duration wasted_wait{};
};

/// How long a run that has ended may wait for its compiler. It took `elapsed`, and spent
/// `interpreted` of that in the interpreter.
Heat::Duration allowed_wait(const Heat& earlier_runs, Heat::Duration interpreted,
                            Heat::Duration elapsed);

}  // namespace ferry
