// What past runs of a loop have taught: how long it takes, and which pages it needs.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "server/opencl/page_set.hpp"
#include "server/opencl/placement.hpp"

namespace ferry::opencl {

/// The written pages are among the read ones.
struct LoopPages {
  PageSet read;
  PageSet written;
  bool operator==(const LoopPages&) const = default;
};

class LoopLessons {
 public:
  LoopLessons() = default;
  /// From `serialize`, perhaps by another worker. Anything else teaches nothing.
  explicit LoopLessons(const std::string& bytes);
  std::string serialize() const;

  /// Of runs with about as many iterations.
  LoopTimings timings(uint64_t iterations) const;
  void ran_on_threads(uint64_t iterations, double seconds);
  void ran_on_device(uint64_t iterations, double seconds);

  /// What the loop needed when the words of its context last pointed at the same arrays.
  LoopPages pages(std::span<const uint32_t> context) const;
  void needed(std::span<const uint32_t> context, const LoopPages& pages);

  /// Whether there has been something worth passing on since this was last asked.
  bool take_news() { return std::exchange(has_news_, false); }

 private:
  struct Known {
    std::map<uint32_t, uint32_t> pointers;
    LoopPages pages;

    bool matches(std::span<const uint32_t> context) const;
  };

  void add(TimeEstimate& estimate, double sample);

  /// By the number of bits in the count of iterations.
  std::map<uint32_t, LoopTimings> timings_;
  /// The newest first.
  std::deque<Known> known_;
  bool has_news_ = false;
};

}  // namespace ferry::opencl
