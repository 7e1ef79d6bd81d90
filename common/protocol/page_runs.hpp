// A set of pages, kept as runs, so that an array of any size costs the same.
#pragma once

#include <cstdint>
#include <vector>

#include "common/protocol/page_set.hpp"

namespace ferry::opencl {

class PageRuns {
 public:
  PageRuns() = default;
  explicit PageRuns(PageSpan run) { add(run); }

  /// Quickest in ascending order. An empty or reversed run adds nothing.
  void add(PageSpan run);
  void add(uint32_t page) { add({page, page + 1}); }

  /// Ascending, with a gap between any two.
  const std::vector<PageSpan>& runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  bool contains(uint32_t page) const { return run_around(page) != PageSpan{}; }
  uint64_t bytes() const;
  /// Empty if the set is.
  PageSpan longest_run() const;
  /// Empty if `page` is not in the set.
  PageSpan run_around(uint32_t page) const;

  /// With `margin` more pages on both sides of each run.
  PageRuns widened(uint32_t margin) const;
  /// With every gap of at most `gap` pages closed.
  PageRuns bridged(uint32_t gap) const;

  PageRuns operator|(const PageRuns& other) const;
  PageRuns operator&(const PageRuns& other) const;
  PageRuns operator-(const PageRuns& other) const;
  bool operator==(const PageRuns&) const = default;

 private:
  std::vector<PageSpan> runs_;
};

constexpr uint64_t page_address(uint32_t page) { return uint64_t{page} * sync_page_size; }
constexpr uint64_t bytes_of(PageSpan run) { return page_address(run.count()); }

/// The pages that hold any of these bytes.
constexpr PageSpan pages_of(uint32_t address, uint32_t size) {
  if (size == 0) return {};
  return {address / sync_page_size,
          static_cast<uint32_t>((uint64_t{address} + size - 1) / sync_page_size + 1)};
}

}  // namespace ferry::opencl
