// The pages in which memory is synchronised, and sets of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "common/wasm/types.hpp"

namespace ferry {

/// Not WebAssembly's 64 KiB page, and independent of the device's own page size.
inline constexpr uint32_t sync_page_size = 4096;
inline constexpr uint32_t sync_pages_per_page = page_size / sync_page_size;
inline constexpr uint32_t max_sync_pages = max_memory_pages * sync_pages_per_page;

/// The pages `first` to `end`, without `end`.
struct PageSpan {
  uint32_t first = 0;
  uint32_t end = 0;

  constexpr uint32_t count() const { return end - first; }
  bool contains(uint32_t page) const { return page >= first && page < end; }
  bool operator==(const PageSpan&) const = default;
};

/// The addresses `from` to `to`, without `to`.
struct ByteSpan {
  uint64_t from = 0;
  uint64_t to = 0;

  static ByteSpan of_page(uint32_t page) {
    return {uint64_t{page} * sync_page_size, (uint64_t{page} + 1) * sync_page_size};
  }
  bool empty() const { return from >= to; }
  size_t size() const { return empty() ? 0 : static_cast<size_t>(to - from); }
  ByteSpan operator&(ByteSpan other) const {
    return {std::max(from, other.from), std::min(to, other.to)};
  }
  /// The pages that hold any of these bytes.
  PageSpan pages() const {
    if (empty()) return {};
    return {static_cast<uint32_t>(from / sync_page_size),
            static_cast<uint32_t>((to + sync_page_size - 1) / sync_page_size)};
  }
  bool operator==(const ByteSpan&) const = default;
};

/// The bytes of `page` that lie outside `dead`, which begins on a page boundary.
inline ByteSpan live_part(uint32_t page, ByteSpan dead) {
  ByteSpan bytes = ByteSpan::of_page(page);
  if (!(bytes & dead).empty()) bytes.from = std::min(dead.to, bytes.to);
  return bytes;
}

constexpr uint64_t page_address(uint32_t page) { return uint64_t{page} * sync_page_size; }
constexpr uint64_t bytes_of(PageSpan run) { return page_address(run.count()); }

/// The pages that hold any of these bytes.
inline PageSpan pages_of(uint32_t address, uint32_t size) {
  return ByteSpan{address, uint64_t{address} + size}.pages();
}

/// Calls `visit` with each run of neighbours in `pages`, which must ascend.
template <typename Visit>
void for_each_span(std::span<const uint32_t> pages, Visit visit) {
  for (size_t i = 0; i < pages.size();) {
    PageSpan span{pages[i], pages[i]};
    for (; i < pages.size() && pages[i] == span.end; ++i) ++span.end;
    visit(span);
  }
}

/// A bit for each page, up to the highest that was ever a member.
class PageSet {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  PageSet() = default;
  explicit PageSet(PageSpan run) { insert(run); }

  bool contains(uint32_t page) const { return (word(page / 64) >> (page % 64) & 1) != 0; }
  void insert(uint32_t page) {
    if (page / 64 >= words_.size()) words_.resize(page / 64 + 1);
    words_[page / 64] |= uint64_t{1} << (page % 64);
  }
  /// An empty or reversed run adds nothing.
  void insert(PageSpan run);
  void erase(uint32_t page) {
    if (page / 64 < words_.size()) words_[page / 64] &= ~(uint64_t{1} << (page % 64));
  }
  void clear() { words_.clear(); }

  /// The lowest member from `page` up, or `none`.
  uint32_t next(uint32_t page) const { return next_with(page, 0); }
  bool empty() const { return next(0) == none; }
  size_t count() const;
  uint64_t bytes() const { return page_address(count()); }
  std::vector<uint32_t> members() const;
  /// Ascending, with a gap between any two.
  std::vector<PageSpan> runs() const;

  /// With `margin` more pages on both sides of each run.
  PageSet widened(uint32_t margin) const;
  /// With every gap of at most `gap` pages closed.
  PageSet bridged(uint32_t gap) const;

  PageSet& operator|=(const PageSet& other);
  PageSet& operator&=(const PageSet& other);
  PageSet& operator-=(const PageSet& other);
  friend PageSet operator|(PageSet left, const PageSet& right) { return std::move(left |= right); }
  friend PageSet operator&(PageSet left, const PageSet& right) { return std::move(left &= right); }
  friend PageSet operator-(PageSet left, const PageSet& right) { return std::move(left -= right); }
  bool operator==(const PageSet& other) const { return runs() == other.runs(); }

 private:
  uint64_t word(size_t index) const { return index < words_.size() ? words_[index] : 0; }
  uint32_t next_with(uint32_t page, uint64_t flipped) const;

  std::vector<uint64_t> words_;
};

}  // namespace ferry
