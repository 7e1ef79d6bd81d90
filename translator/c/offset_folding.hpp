// Moves small constants out of addresses and into offsets, where the processor adds them for free.
#pragma once

#include "common/ir/ir.hpp"

namespace ferry::ir {

/// The guest's compiler could not do this, as the sum may wrap around. But a sum that wraps is
/// below its constant. While that and the offset are within `null_guard`, the access traps either
/// way.
void fold_offsets(Function& function, uint32_t null_guard);

}  // namespace ferry::ir
