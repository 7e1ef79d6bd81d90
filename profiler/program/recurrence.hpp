// What one iteration of an innermost loop must wait for from the one before, which decides how
// quickly a processor can run it.
#pragma once

#include <cstdint>
#include <span>

#include "common/wasm/opcode.hpp"

namespace ferry::profiler {

/// One instruction of a loop's body.
struct Step {
  Opcode opcode = Opcode::nop;
  /// The local or the label that it names, or the number of arguments of a direct call.
  uint32_t operand = 0;
};

struct Recurrence {
  /// The longest chain of results from one iteration to the next, in cycles of a typical core.
  uint32_t cycles = 0;
  /// Nothing but sums is carried, and the body has one exit, no call and no integer division.
  bool vectorisable = false;
};

/// An estimate: it follows locals but not memory, and takes every branch to fall through.
Recurrence recurrence_of(std::span<const Step> body);

}  // namespace ferry::profiler
