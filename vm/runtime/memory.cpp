// A guest's linear memory, and the barrier that reports first writes to it.
#include "vm/runtime/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "common/base/error.hpp"

namespace ferry {
namespace {

constexpr uint32_t blocks_per_page = page_size / Memory::block_size;

/// A 32-bit process has about 3 GiB of addresses, and needs some for other things.
constexpr uint32_t addressable_pages = sizeof(void*) == 4 ? 24 * 1024 : max_memory_pages;

}  // namespace

[[gnu::cold]] Memory::Memory(Limits type, uint32_t page_limit, bool watch_writes,
                             uint32_t null_guard)
    : null_guard_(null_guard),
      max_pages_(std::min({type.max.value_or(max_memory_pages), page_limit, addressable_pages})),
      declared_max_(type.max),
      watch_writes_(watch_writes) {
  if (type.min > max_pages_) {
    fail("the module needs {} KiB of memory at its start, over the limit of {} KiB",
         type.min * (page_size / 1024), max_pages_ * (page_size / 1024));
  }
  while (mapping_.data() == nullptr) {
    try {
      mapping_ = Mapping(gate_distance + size_t{max_pages_} * page_size, PROT_READ | PROT_WRITE);
    } catch (const Error&) {
      if (max_pages_ == type.min) throw;
      max_pages_ = std::max(type.min, max_pages_ / 2);
    }
  }
  data_ = mapping_.data() + gate_distance;
  gates_ = origin() - gate_distance - null_guard / block_size;
  grow(type.min);
}

uint8_t* Memory::writable(uint64_t address, uint64_t count) {
  if (readable(address, count) == nullptr) return nullptr;
  if (count != 0) {
    const auto first = static_cast<uint32_t>(address / block_size);
    const auto last = static_cast<uint32_t>((address + count - 1) / block_size);
    for (uint32_t block = first; block <= last; ++block) {
      if (!watched(block)) continue;
      if (block - first > blocks_per_page && observer_ != nullptr && observer_->discards_writes()) {
        return nullptr;
      }
      report_write(block);
    }
  }
  return data_ + address;
}

std::optional<uint32_t> Memory::grow(uint32_t delta) {
  const std::lock_guard lock(mutex_);
  const uint32_t old_pages = pages();
  if (delta > max_pages_ - old_pages) {
    if (delta <= declared_max_.value_or(max_memory_pages) - old_pages) reached_limit_ = true;
    return std::nullopt;
  }
  const uint32_t new_pages = old_pages + delta;
  if (!watch_writes_) {
    for (uint32_t block = blocks(); block < new_pages * blocks_per_page; ++block) open(block);
  }
  pages_.store(new_pages, std::memory_order_release);
  return old_pages;
}

void Memory::shrink(uint32_t new_pages) {
  const std::lock_guard lock(mutex_);
  if (new_pages >= pages()) return;
  for (uint32_t block = new_pages * blocks_per_page; block < blocks(); ++block) {
    set_gate(block, Gate::closed);
  }
  const size_t kept = size_t{new_pages} * page_size;
  const size_t dropped = static_cast<size_t>(size()) - kept;
  // The kernel will not discard pages that the host has locked, as with mlockall.
  if (::madvise(data_ + kept, dropped, MADV_DONTNEED) != 0) std::fill_n(data_ + kept, dropped, 0);
  pages_.store(new_pages, std::memory_order_release);
}

void Memory::set_observer(WriteObserver* observer) {
  const std::lock_guard lock(mutex_);
  observer_ = observer;
  for (const uint32_t block : unobserved_) {
    if (block < blocks()) watch(block);
  }
  unobserved_ = {};
}

void Memory::watch(uint32_t block) {
  set_gate(block, Gate::closed);
  if (gate_of(block + 1) == Gate::open) set_gate(block + 1, Gate::half_open);
}

void Memory::set_gate(uint32_t block, Gate gate) {
  __atomic_store_n(gates_ + block, static_cast<uint8_t>(gate), __ATOMIC_RELEASE);
}

void Memory::open(uint32_t block) {
  set_gate(block, block == 0 || !watched(block - 1) ? Gate::open : Gate::half_open);
  if (gate_of(block + 1) == Gate::half_open) set_gate(block + 1, Gate::open);
}

void Memory::report_write(uint32_t block) {
  const std::lock_guard lock(mutex_);
  if (!watched(block)) return;
  if (observer_ != nullptr) {
    observer_->before_write(block);
  } else {
    unobserved_.push_back(block);
  }
  open(block);
}

}  // namespace ferry
