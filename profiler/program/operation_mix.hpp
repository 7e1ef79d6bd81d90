// Counts instructions by kind.
#pragma once

#include <array>
#include <cstdint>

#include "common/ir/ir.hpp"
#include "common/protocol/profile/profile.hpp"

namespace ferry::profiler {

struct OperationMix {
  uint32_t total = 0;
  /// By Feature, as far as an opcode shows it.
  std::array<uint32_t, static_cast<size_t>(Feature::calls) + 1> kinds{};

  void count(const ir::Function& function, const ir::Block& block);
};

}  // namespace ferry::profiler
