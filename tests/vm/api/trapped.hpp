// Catches the trap that a test expects.
#pragma once

#include "ferry/embed.hpp"

namespace ferry::test {

/// Its cause is Trap::none if `body` did not trap.
template <typename Body>
Trapped trap_of(Body body) {
  try {
    body();
  } catch (const Trapped& trapped) {
    return trapped;
  }
  return {Trap::none, "no trap"};
}

}  // namespace ferry::test
