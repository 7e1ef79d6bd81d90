#include "server/control/worker_stats.hpp"

#include "common/base/error.hpp"
#include "common/protocol/wire.pb.h"

namespace ferry {

static_assert(std::tuple_size_v<decltype(WorkerStats::by_outcome)> ==
              wire::Result::Status_ARRAYSIZE);

void WorkerStats::count_call(int outcome, double seconds) {
  ++by_outcome.at(outcome);
  if (outcome == wire::Result::BUSY) return;
  ++by_time[status::call_time_bucket(seconds)];
  nanoseconds += static_cast<uint64_t>(seconds * 1e9);
}

void WorkerStats::add_to(status::Calls& calls) const {
  calls.done += by_outcome[wire::Result::DONE] + by_outcome[wire::Result::THROWN];
  calls.trapped += by_outcome[wire::Result::TRAP];
  calls.host_call += by_outcome[wire::Result::HOST_CALL];
  calls.abandoned += by_outcome[wire::Result::ABANDONED];
  calls.busy += by_outcome[wire::Result::BUSY];
  calls.seconds += static_cast<double>(nanoseconds) * 1e-9;
  for (size_t i = 0; i < by_time.size(); ++i) calls.by_time[i] += by_time[i];
  calls.bytes_received += bytes_received;
  calls.bytes_sent += bytes_sent;
}

void QuotaLease::reserve_memory(uint32_t pages) {
  if (pages <= pages_) return;
  control::Claim claim;
  claim.set_memory_pages(pages);
  const control::Grant grant = ask_(claim);
  if (!grant.refusal().empty()) throw Error(grant.refusal());
  pages_ = grant.memory_pages();
}

std::optional<std::string> QuotaLease::begin_call() {
  Seat idle = Seat::idle;
  if (stats_.must_ask == 0 && stats_.seat.compare_exchange_strong(idle, Seat::in_call)) {
    return std::nullopt;
  }
  control::Claim claim;
  claim.set_seat(true);
  const control::Grant grant = ask_(claim);
  return grant.refusal().empty() ? std::nullopt : std::optional(grant.refusal());
}

void QuotaLease::end_call() {
  ++stats_.calls_ended;
  stats_.seat = Seat::idle;
}

}  // namespace ferry
