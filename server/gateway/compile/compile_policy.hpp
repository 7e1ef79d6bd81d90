// Which compile starts next, and which gives way to it. Slots are shared equally between tokens,
// and a token's between its programs. Work that nobody waits for runs only in a slot that is spare.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace ferry {

struct CompileState {
  enum class Phase : uint8_t { waiting, running, stopping };

  std::string token;
  /// How many of the token's compiles may run at once.
  uint64_t quota = 1;
  /// Tells the token's programs apart.
  std::string program;

  Phase phase = Phase::waiting;
  /// The connections that wait for it. Only a compile that has started may have none.
  unsigned waiters = 0;
  /// Is larger for a later start.
  uint64_t start_number = 0;
};

struct CompileStep {
  enum class Action : uint8_t { start, stop };

  Action action;
  size_t index;

  bool operator==(const CompileStep&) const = default;
};

/// Of tokens or programs that run equally many compiles, the one that is first in `line` is served
/// first. Nothing if no step is due.
std::optional<CompileStep> next_compile_step(std::span<const CompileState* const> line,
                                             uint64_t slots);

}  // namespace ferry
