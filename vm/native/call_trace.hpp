// The memory of one thread's FerryContext and trace, which native_abi.h describes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/mapping.hpp"
#include "vm/native/native_abi.h"

namespace ferry {

class CallTrace {
 public:
  /// FerryInstance's `context_mask`, for threads whose traces are of this depth.
  static FerryWord context_mask(uint32_t max_depth);

  /// It costs memory only as far as calls nest. Throws Error.
  explicit CallTrace(uint32_t max_depth);

  FerryContext& context() const { return *context_; }
  /// The place of a call in which `depth` calls may nest, itself included: from 1 to `max_depth`.
  FerryMark* place(uint32_t depth) const { return end_ - depth; }
  uint32_t depth_at(const FerryMark* place) const { return static_cast<uint32_t>(end_ - place); }

  /// Whether a fault at `address` means that calls have nested too deeply.
  bool is_overflow(const void* address) const { return address == end_; }
  /// Erases the marks that unwound calls have left, from `first` on.
  void erase(FerryMark* first) const {
    for (; first != end_ && *first != 0; ++first) *first = 0;
  }

 private:
  Mapping mapping_;
  FerryContext* context_;
  FerryMark* end_;
};

}  // namespace ferry
