// The `depend` clauses of the children of the tasks that one worker has open.
#pragma once

#include <cstdint>
#include <map>

namespace ferry::omp {

/// A task is known by its depth. What an ended task of the same depth has left here costs the next
/// one a needless wait at worst.
class Dependences {
 public:
  /// Whether a child with this dependence must wait for its elder siblings.
  bool must_wait(uint32_t depth, uint32_t address, bool writes) const {
    const auto found = is_written_.find(key(depth, address));
    return is_full() || (found != is_written_.end() && (writes || found->second));
  }

  void add(uint32_t depth, uint32_t address, bool writes) {
    if (is_full()) {
      // Every task waits from now on, until the shallowest that has lost an address has done so.
      if (depth < full_from_) full_from_ = depth;
    } else {
      is_written_[key(depth, address)] |= writes;
    }
  }

  /// The children of the task at `depth` have all ended, and so have any deeper tasks.
  void forget_from(uint32_t depth) {
    is_written_.erase(is_written_.lower_bound(key(depth, 0)), is_written_.end());
    if (depth <= full_from_) full_from_ = never;
  }

 private:
  /// Bounds the memory, at some hundreds of kilobytes for each worker.
  static constexpr size_t most_addresses = 8192;
  static constexpr uint32_t never = UINT32_MAX;

  static uint64_t key(uint32_t depth, uint32_t address) { return uint64_t{depth} << 32 | address; }
  bool is_full() const { return full_from_ != never || is_written_.size() >= most_addresses; }

  std::map<uint64_t, bool> is_written_;
  uint32_t full_from_ = never;
};

}  // namespace ferry::omp
