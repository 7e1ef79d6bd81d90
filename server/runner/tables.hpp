// An instance's tables and passive segments, and the instructions that work on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/wasm/module.hpp"
#include "common/wasm/trap.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

/// A reference is zero, one more than a function's index, or whatever the host chose.
class Tables {
 public:
  /// As just after instantiation. Throws Error if a segment does not fit.
  explicit Tables(const Module& module);

  /// Performs any of the services for tables and for dropping segments.
  Trap perform(FerryService service, uint32_t index, uint32_t table, uint64_t* words);

  /// What memory.init may still copy.
  std::span<const uint8_t> data(uint32_t segment) const { return data_[segment]; }

  /// Finds the function that call_indirect would call, or its trap.
  Trap resolve(uint32_t table, uint32_t element, const FunctionType& type,
               uint32_t& function) const;

 private:
  using References = std::vector<uint64_t>;

  uint32_t grow(uint32_t table, uint64_t delta, uint64_t fill);

  const Module& module_;
  std::vector<References> tables_;
  std::vector<References> elements_;
  std::vector<std::span<const uint8_t>> data_;
};

}  // namespace ferry
