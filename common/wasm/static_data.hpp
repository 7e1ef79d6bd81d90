// Where a module puts its static data in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/wasm/module.hpp"

namespace ferry {

struct DataRange {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// The active segments, and what the start function of a module with a shared memory copies or
/// fills at fixed addresses, since LLVM's linker leaves the data to it. Nothing if the place of
/// some of these is not fixed.
std::optional<std::vector<DataRange>> find_static_data(const Module& module);

}  // namespace ferry
