// What one iteration of an innermost loop must wait for from the one before, which decides how
// quickly a processor can run it.
#pragma once

#include "common/ir/ir.hpp"

namespace ferry::profiler {

struct Recurrence {
  /// The longest chain of results from one iteration to the next, in cycles of a typical core.
  uint32_t cycles = 0;
  /// Nothing but sums is carried, and the body has one exit, no call and no integer division.
  bool vectorisable = false;
};

/// An estimate: it follows values but not memory, and takes the slowest way through the body.
Recurrence recurrence_of(const ir::Function& function, const ir::Loop& loop);

}  // namespace ferry::profiler
