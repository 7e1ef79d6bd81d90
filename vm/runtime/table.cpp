// A guest's table of references.
#include "vm/runtime/table.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "common/wasm/limits.hpp"

namespace ferry {
namespace {

/// How far a table can grow, unless it starts out larger. It costs address space.
constexpr uint32_t growth_limit = sizeof(void*) == 4 ? 100'000 : module_limits::table_elements;

}  // namespace

Table::Table(const TableType& type)
    : element_(type.element),
      declared_max_(type.limits.max),
      capacity_(
          std::max(type.limits.min, std::min(declared_max_.value_or(UINT32_MAX), growth_limit))),
      // One more, so that an empty range has an address.
      mapping_((size_t{capacity_} + 1) * sizeof(Reference), PROT_READ | PROT_WRITE),
      size_(type.limits.min) {}

std::optional<uint32_t> Table::grow(uint32_t delta, Reference fill) {
  uint32_t old_size = size();
  do {
    if (delta > capacity_ - old_size) return std::nullopt;
  } while (!size_.compare_exchange_weak(old_size, old_size + delta));
  if (fill != 0) std::fill_n(data() + old_size, delta, fill);
  return old_size;
}

}  // namespace ferry
