// The page that the gateway shares with one worker, through which calls are counted and begin
// without a message. The gateway keeps the quotas itself, and rests none on a number here.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>

#include "common/base/shared_memory.hpp"
#include "server/control/control.pb.h"
#include "server/status/figures.hpp"

namespace ferry {

/// A call needs a seat. A worker keeps its seat between calls, until another needs it.
enum class Seat : uint32_t {
  none,     ///< The worker must ask. The gateway moves it to one of the others.
  idle,     ///< The worker may move it to `in_call`, or the gateway to `none`.
  in_call,  ///< The worker moves it to `idle`.
};

/// One worker's figures.
struct WorkerStats {
  /// `outcome` is a wire::Result::Status.
  void count_call(int outcome, double seconds);
  /// Adds this worker's totals.
  void add_to(status::Calls& calls) const;

  std::atomic<Seat> seat;
  /// Set by the gateway: the next call must ask, even with an idle seat.
  std::atomic<uint32_t> must_ask;
  std::atomic<uint64_t> calls_ended;
  std::atomic<uint64_t> bytes_received;
  std::atomic<uint64_t> bytes_sent;
  std::atomic<uint64_t> nanoseconds;
  std::array<std::atomic<uint64_t>, 6> by_outcome;
  std::array<std::atomic<uint64_t>, status::call_time_bounds.size() + 1> by_time;
};

/// A worker's side of its quotas: it asks the gateway for what it does not hold yet.
class QuotaLease {
 public:
  /// Sends a claim, and waits for the answer.
  using Ask = std::function<control::Grant(const control::Claim&)>;

  QuotaLease(const control::Limits& limits, WorkerStats& stats, Ask ask)
      : pages_(limits.memory_pages()), stats_(stats), ask_(std::move(ask)) {}

  /// The program's memory is about to have so many WebAssembly pages. What it has once had stays
  /// reserved. Throws Error past the quota.
  void reserve_memory(uint32_t pages);

  /// Gives the reason if the call must be turned away.
  std::optional<std::string> begin_call();
  void end_call();

 private:
  uint32_t pages_;
  WorkerStats& stats_;
  Ask ask_;
};

}  // namespace ferry
