#include "vm/offload/sync/memory_gauge.hpp"

#include <algorithm>

#include "common/base/free_memory.hpp"

namespace ferry {
namespace {

constexpr uint64_t reserve = 4 << 20;
/// Other processes take memory too, so a look is never trusted for more bytes than this.
constexpr uint64_t most_credit = 32 << 20;

}  // namespace

MemoryGauge::MemoryGauge() : MemoryGauge([] { return free_memory(); }) {}

void MemoryGauge::look(uint64_t held) {
  const uint64_t free = free_bytes_();
  short_ = free < reserve + held;
  const uint64_t room = short_ ? 0 : free - reserve - held;
  credit_ = static_cast<int64_t>(std::clamp<uint64_t>(room / 2, least_credit, most_credit));
}

}  // namespace ferry
