// Mirrors a memory's bounds and gates in page protection, since compiled code checks neither.
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "common/base/assert.hpp"
#include "common/base/error.hpp"
#include "vm/runtime/memory.hpp"

namespace ferry {
namespace {

/// A fault costs as much as writing several blocks, so a sweep opens up to so many ahead.
constexpr uint32_t longest_lookahead = 256;
/// Writes with a stride, as to a matrix's columns, make no sweep. After more than a few faults, one
/// opens its whole neighbourhood if several blocks of that are open already.
constexpr uint32_t few_openings = 64;
constexpr uint32_t neighbourhood = 64;
constexpr uint32_t dense_blocks = 2;
/// Unwatched takes in so many blocks that it was not asked for, to save a system call.
constexpr uint32_t unwatched_slack = 64;

}  // namespace

void Memory::check_protectable() const {
  if (guard_ == MemoryGuard::Kind::none) fail("the memory was not made for native code");
  if (null_guard_ % (group_ * block_size) != 0) {
    fail(
        "the module's null guard is not a whole number of this system's pages; link it with a "
        "stack of 1 MiB or more");
  }
}

[[gnu::cold]] void Memory::protect() {
  const std::lock_guard lock(mutex_);
  if (protects_) return;
  check_protectable();
  protects_ = true;
  if (!set_protection(blocks(), size_t{max_pages_} * (page_size / block_size), PROT_NONE)) {
    protects_ = false;
    fail_errno("cannot protect the program's memory");
  }
  restore_protection(0, blocks());
}

std::optional<uint64_t> Memory::offset_of(const void* address) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data_);
  return offset < mapping_.size() - gate_distance ? std::optional(offset) : std::nullopt;
}

bool Memory::settle_fault(uint64_t offset) {
  if (offset < null_guard_ || offset >= size()) return false;
  const auto block = static_cast<uint32_t>(offset / block_size);
  uint32_t behind = 0;
  while (behind < std::min(block, 2 * longest_lookahead) && !watched(block - behind - 1)) ++behind;
  uint32_t end = block + 1;
  while (end < std::min(blocks(), block + behind / 2) && watched(end)) ++end;
  const uint32_t first = block & -neighbourhood;
  const uint32_t last = std::min(first + neighbourhood, blocks());
  uint32_t open_neighbours = 0;
  for (uint32_t other = first; other < last; ++other) open_neighbours += !watched(other);
  const bool is_dense = openings_ >= few_openings && open_neighbours >= dense_blocks;
  report_writes(is_dense ? first : block, is_dense ? std::max(end, last) : end);
  return true;
}

bool Memory::set_protection(size_t first, size_t end, int protection) const {
  return !protects_ || first >= end ||
         ::mprotect(data_ + first * block_size, (end - first) * block_size, protection) == 0;
}

/// Takes from the null guard and the watched blocks of the range what they must not have.
void Memory::restore_protection(uint32_t first, uint32_t end) {
  if (!protects_) return;
  const uint32_t guard_end = null_guard_ / block_size;
  bool done = set_protection(first, std::min(guard_end, end), PROT_NONE);
  for (uint32_t block = std::max(first, guard_end); block < end; ++block) {
    const uint32_t start = block;
    while (block < end && watched(block)) ++block;
    done = done && set_protection(start, block, PROT_READ);
  }
  // A write that went unseen would make a wrong result on the server.
  FERRY_ASSERT(done);
}

Memory::Unwatched::~Unwatched() { memory_.restore_protection(first_, end_); }

void Memory::Unwatched::allow(uint32_t first, uint32_t end) {
  if (!memory_.protects_ || (first >= first_ && end <= end_)) return;
  const uint32_t group = memory_.group_;
  first &= -group;
  if (first < first_ || first > end_ || first_ == end_) {
    memory_.restore_protection(first_, end_);
    first_ = end_ = first;
  }
  const uint32_t slack = std::min(end_ - first_, unwatched_slack);
  const uint32_t old_end =
      std::exchange(end_, std::min((end + slack + group - 1) & -group, memory_.blocks()));
  const bool done = memory_.set_protection(old_end, end_, PROT_READ | PROT_WRITE);
  FERRY_ASSERT(done);
}

}  // namespace ferry
