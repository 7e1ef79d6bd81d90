// Estimates from a few pages how many bytes a larger set of them would put on the wire.
#pragma once

#include "common/protocol/patch.hpp"

namespace ferry {

class PageSample {
 public:
  /// For a set of `pages`.
  explicit PageSample(size_t pages) : stride_(pages / sampled_pages + 1) {}

  /// Call it for each page of the set. True for those to `add`.
  bool takes_next() { return seen_++ % stride_ == stride_ / 2; }
  /// `before` is null if the other side's bytes are not known.
  void add(const uint8_t* now, const uint8_t* before);
  /// The bytes that travel for each byte of a page, or 1 if none was added.
  double density(bool compress);

 private:
  static constexpr size_t sampled_pages = 8;

  size_t stride_;
  size_t seen_ = 0;
  uint32_t added_ = 0;
  PatchWriter patch_;
};

}  // namespace ferry
