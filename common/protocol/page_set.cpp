#include "common/protocol/page_set.hpp"

#include <bit>

namespace ferry {

void PageSet::insert(PageSpan run) {
  if (run.first >= run.end) return;
  insert(run.end - 1);
  for (uint32_t page = run.first; page < run.end; page = (page | 63) + 1) {
    words_[page / 64] |= UINT64_MAX >> (64 - std::min(run.end - page, 64U)) << (page % 64);
  }
}

/// With all bits `flipped`, it finds the lowest page that is no member.
uint32_t PageSet::next_with(uint32_t page, uint64_t flipped) const {
  uint64_t mask = UINT64_MAX << (page % 64);
  for (size_t i = page / 64; i <= words_.size(); ++i, mask = UINT64_MAX) {
    if (const uint64_t bits = (word(i) ^ flipped) & mask) return i * 64 + std::countr_zero(bits);
  }
  return none;
}

size_t PageSet::count() const {
  size_t count = 0;
  for (const uint64_t bits : words_) count += std::popcount(bits);
  return count;
}

std::vector<uint32_t> PageSet::members() const {
  std::vector<uint32_t> pages;
  for (uint32_t page = next(0); page != none; page = next(page + 1)) pages.push_back(page);
  return pages;
}

std::vector<PageSpan> PageSet::runs() const {
  std::vector<PageSpan> found;
  for (uint32_t first = next(0); first != none; first = next(found.back().end)) {
    found.push_back({first, next_with(first, UINT64_MAX)});
  }
  return found;
}

PageSet PageSet::widened(uint32_t margin) const {
  PageSet wider;
  for (uint32_t end = 0; const PageSpan run : runs()) {
    const uint32_t first = std::max(end, run.first - std::min(run.first, margin));
    wider.insert({first, end = std::min(run.end + margin, max_sync_pages)});
  }
  return wider;
}

PageSet PageSet::bridged(uint32_t gap) const {
  PageSet joined = *this;
  for (uint32_t end = none; const PageSpan run : runs()) {
    if (end != none && run.first - end <= gap) joined.insert({end, run.first});
    end = run.end;
  }
  return joined;
}

PageSet& PageSet::operator|=(const PageSet& other) {
  words_.resize(std::max(words_.size(), other.words_.size()));
  for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  return *this;
}

PageSet& PageSet::operator&=(const PageSet& other) {
  words_.resize(std::min(words_.size(), other.words_.size()));
  for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
  return *this;
}

PageSet& PageSet::operator-=(const PageSet& other) {
  const size_t shared = std::min(words_.size(), other.words_.size());
  for (size_t i = 0; i < shared; ++i) words_[i] &= ~other.words_[i];
  return *this;
}

}  // namespace ferry
