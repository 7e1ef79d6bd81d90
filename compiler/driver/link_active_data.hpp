// Gives a module with a shared memory its initial contents in the ordinary way.
#pragma once

#include <cstdint>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry::cc {

/// The linker fills a shared memory from a start function, since it expects an instance for each
/// thread. Ferry has one for all, and its profiler and server need to know the initial memory.
/// Returns the module with active segments in place of that function. Code keeps its offsets.
std::vector<uint8_t> with_active_data(const Module& linked);

}  // namespace ferry::cc
