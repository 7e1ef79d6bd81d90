// The static, dynamic and guided schedules.
#include "vm/openmp/shared_loop.hpp"

#include <algorithm>

namespace ferry::omp {

void LoopProgress::restart(uint32_t new_uses) {
  unclaimed.store(0, std::memory_order_relaxed);
  ordered_turn.store(0, std::memory_order_relaxed);
  members_done.store(0, std::memory_order_relaxed);
  uses.store(new_uses, std::memory_order_release);
}

void LoopProgress::leave(uint32_t team_size) {
  if (members_done.fetch_add(1, std::memory_order_acq_rel) + 1 == team_size) {
    restart(uses.load(std::memory_order_relaxed) + 1);
  }
}

LoopShare::LoopShare(Schedule schedule, uint64_t count, uint64_t chunk, uint32_t member,
                     uint32_t team_size, LoopProgress* progress)
    : schedule_(schedule),
      count_(count),
      chunk_(std::clamp<uint64_t>(chunk, 1, std::max<uint64_t>(count, 1))),
      team_size_(team_size),
      progress_(progress) {
  if (team_size == 1) schedule_ = Schedule::fixed;
  if (schedule_ != Schedule::fixed) return;
  if (chunk == 0 || team_size == 1) {
    const uint64_t longer_blocks = count % team_size;
    next_ = count / team_size * member + std::min<uint64_t>(member, longer_blocks);
    chunk_ = count / team_size + (member < longer_blocks ? 1 : 0);
    stride_ = count;
    return;
  }
  if (__builtin_mul_overflow(chunk_, member, &next_)) next_ = count;
  if (__builtin_mul_overflow(chunk_, team_size, &stride_)) stride_ = count;
}

Range LoopShare::claim() {
  switch (schedule_) {
    case Schedule::fixed:
      return claim_fixed();
    case Schedule::guided:
      return claim_guided();
    default:
      return claim_dynamic();
  }
}

Range LoopShare::claim_fixed() {
  const Range range = range_from(next_, chunk_);
  next_ = range_from(next_, stride_).end;
  return range;
}

Range LoopShare::claim_dynamic() {
  return range_from(progress_->unclaimed.fetch_add(chunk_, std::memory_order_relaxed), chunk_);
}

Range LoopShare::claim_guided() {
  uint64_t first = progress_->unclaimed.load(std::memory_order_relaxed);
  Range range;
  do {
    range = range_from(first, std::max(chunk_, (count_ - first) / (uint64_t{2} * team_size_)));
  } while (
      !progress_->unclaimed.compare_exchange_weak(first, range.end, std::memory_order_relaxed));
  return range;
}

Range LoopShare::range_from(uint64_t first, uint64_t size) const {
  first = std::min(first, count_);
  return {first, first + std::min(size, count_ - first)};
}

}  // namespace ferry::omp
