// Which of a program's pages are current on the device, and which are current only there.
#pragma once

#include <vector>

#include "server/opencl/link.hpp"
#include "server/opencl/loop_memory.hpp"
#include "server/opencl/page_set.hpp"

namespace ferry::opencl {

class Residency final : public PageBorrower {
 public:
  Residency(LoopMemory& memory, Link& link) : memory_(memory), link_(link) {}

  /// Makes pages fresh in the mirror. Returns those that are, which leaves out whole runs.
  PageSet fetch(const PageSet& pages);

  /// Of these fresh pages, those that the device lacks. They count as being there from now on.
  PageSet take_uploads(const PageSet& pages);

  /// The device's copy of these pages, none of which is lent, is no good.
  void spoil(const PageSet& pages);

  /// A kernel has written these pages.
  void borrow(const PageSet& pages);
  const PageSet& borrowed() const { return borrowed_; }
  std::optional<PageRun> give_back(uint32_t page) override;

  /// Whether borrowed pages were asked for and could not be returned.
  bool lost_pages() const { return lost_pages_; }
  uint64_t bytes_downloaded() const { return bytes_downloaded_; }

  void finish_call();
  /// For a new session, which has nothing on the device.
  void forget() { versions_.clear(); }

 private:
  LoopMemory& memory_;
  Link& link_;
  /// For each page, the version that the device has, or zero.
  std::vector<uint64_t> versions_;

  // Of the current call.
  PageSet fetched_;
  PageSet borrowed_;
  uint32_t download_pages_ = 0;
  uint64_t bytes_downloaded_ = 0;
  bool lost_pages_ = false;
};

}  // namespace ferry::opencl
