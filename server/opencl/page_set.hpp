// A set of pages, kept as runs, so that an array of any size costs the same.
#pragma once

#include <cstdint>
#include <vector>

#include "server/opencl/loop_memory.hpp"

namespace ferry::opencl {

class PageSet {
 public:
  PageSet() = default;
  explicit PageSet(PageRun run) { add(run); }

  /// Quickest in ascending order. An empty or reversed run adds nothing.
  void add(PageRun run);
  void add(uint32_t page) { add({page, page + 1}); }

  /// Ascending, with a gap between any two.
  const std::vector<PageRun>& runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  bool contains(uint32_t page) const { return run_around(page) != PageRun{}; }
  uint64_t bytes() const;
  /// Empty if the set is.
  PageRun longest_run() const;
  /// Empty if `page` is not in the set.
  PageRun run_around(uint32_t page) const;

  /// With `margin` more pages on both sides of each run.
  PageSet widened(uint32_t margin) const;
  /// With every gap of at most `gap` pages closed.
  PageSet bridged(uint32_t gap) const;

  PageSet operator|(const PageSet& other) const;
  PageSet operator&(const PageSet& other) const;
  PageSet operator-(const PageSet& other) const;
  bool operator==(const PageSet&) const = default;

 private:
  std::vector<PageRun> runs_;
};

constexpr uint64_t page_address(uint32_t page) { return uint64_t{page} * loop_page_size; }
constexpr uint64_t bytes_of(PageRun run) { return page_address(run.end - run.first); }

/// The pages that hold any of these bytes.
constexpr PageRun pages_of(uint32_t address, uint32_t size) {
  if (size == 0) return {};
  return {address / loop_page_size,
          static_cast<uint32_t>((uint64_t{address} + size - 1) / loop_page_size + 1)};
}

}  // namespace ferry::opencl
