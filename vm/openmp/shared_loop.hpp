// Divides the iterations of a loop among the members of a team, by any schedule.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/wasm/openmp_abi.hpp"
#include "vm/openmp/spin_wait.hpp"

namespace ferry::omp {

struct Range {
  uint64_t first = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - first; }
};

/// What the members share of one loop. A team reuses a few of these in turn, because `nowait` lets
/// members be in different loops.
struct alignas(cache_line) LoopProgress {
  std::atomic<uint64_t> unclaimed = 0;
  std::atomic<uint64_t> ordered_turn = 0;
  std::atomic<uint32_t> members_done = 0;
  /// How many earlier loops have used this and ended.
  std::atomic<uint32_t> uses = 0;

  void restart(uint32_t new_uses);
  /// The last member to leave hands this on to a later loop.
  void leave(uint32_t team_size);
};

/// One member's view of a loop.
class LoopShare {
 public:
  LoopShare() = default;
  /// `progress` may be null for a team of one.
  LoopShare(Schedule schedule, uint64_t count, uint64_t chunk, uint32_t member, uint32_t team_size,
            LoopProgress* progress);

  /// Empty once nothing is left for this member.
  Range claim();

 private:
  Range claim_fixed();
  Range claim_dynamic();
  Range claim_guided();
  Range range_from(uint64_t first, uint64_t size) const;

  Schedule schedule_ = Schedule::fixed;
  uint64_t count_ = 0;
  uint64_t chunk_ = 0;
  uint64_t next_ = 0;
  uint64_t stride_ = 0;
  uint32_t team_size_ = 1;
  LoopProgress* progress_ = nullptr;
};

}  // namespace ferry::omp
