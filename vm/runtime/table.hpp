// A guest's table of references.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "common/base/mapping.hpp"
#include "common/wasm/types.hpp"

namespace ferry {

/// Zero for null. Otherwise a funcref is the address of a FunctionInstance, and an externref is
/// whatever number the host chose. A Value holds these in `low`. An exnref is boxed: see
/// common/wasm/exception.hpp.
using Reference = uint64_t;

/// The elements never move, so that a thread can call through a table while another grows it.
class Table {
 public:
  /// Throws Error if there is no room for it.
  explicit Table(const TableType& type);

  uint32_t size() const { return size_.load(std::memory_order_acquire); }
  /// The present size and the declared maximum.
  TableType type() const { return {element_, {size(), declared_max_}}; }
  Reference* data() const { return reinterpret_cast<Reference*>(mapping_.data()); }
  /// Null if the range is out of bounds.
  Reference* range(uint32_t first, uint32_t count) const {
    return uint64_t{first} + count <= size() ? data() + first : nullptr;
  }

  /// The old size, or nothing if the table cannot grow so far.
  std::optional<uint32_t> grow(uint32_t delta, Reference fill);

 private:
  ValueType element_;
  std::optional<uint32_t> declared_max_;
  uint32_t capacity_;
  Mapping mapping_;
  std::atomic<uint32_t> size_;
};

}  // namespace ferry
