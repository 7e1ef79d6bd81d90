#include "vm/native/call_trace.hpp"

#include <sys/mman.h>

#include <bit>
#include <new>

#include "common/base/error.hpp"
#include "common/base/rounding.hpp"

namespace ferry {
namespace {

/// A whole number of the system's pages, whichever size they have.
constexpr size_t granule = 64 << 10;

size_t accessible_bytes(uint32_t max_depth) {
  return round_up(sizeof(FerryContext) + (size_t{max_depth} + 1) * sizeof(FerryMark), granule);
}

/// The context starts a window of this size and alignment, which holds the trace's end too.
size_t window_bytes(uint32_t max_depth) {
  return std::bit_ceil(accessible_bytes(max_depth) + granule);
}

}  // namespace

FerryWord CallTrace::context_mask(uint32_t max_depth) { return ~(window_bytes(max_depth) - 1); }

CallTrace::CallTrace(uint32_t max_depth) : mapping_(2 * window_bytes(max_depth), PROT_NONE) {
  uint8_t* const start =
      mapping_.data() + (-reinterpret_cast<uintptr_t>(mapping_.data()) & ~context_mask(max_depth));
  const size_t size = accessible_bytes(max_depth);
  if (::mprotect(start, size, PROT_READ | PROT_WRITE) != 0) fail_errno("cannot make a call trace");
  context_ = new (start) FerryContext;  // The mapping holds zeroes, and stays untouched.
  end_ = reinterpret_cast<FerryMark*>(start + size);
}

}  // namespace ferry
