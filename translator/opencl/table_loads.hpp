// Finds the loads whose addresses are known to lie in a small range, as those of libm's tables do.
#pragma once

#include <vector>

#include "common/protocol/page_set.hpp"
#include "translator/opencl/address_spaces.hpp"

namespace ferry::opencl {

/// Leaves them with an i64 for their address, which marks them as checked, and returns the pages
/// that the kernel must therefore never run without. All lie between the two bounds.
/// `spaces` has one entry for each node, before and after.
PageSet pin_table_loads(ir::Function& function, std::vector<Origin>& spaces, uint32_t null_guard,
                        uint64_t memory_bytes);

}  // namespace ferry::opencl
