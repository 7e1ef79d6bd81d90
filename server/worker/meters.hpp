// The memory that the front door shares with its workers, through which calls are counted and
// quotas kept without a message. It holds numbers only, and the front door never indexes by them.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "server/status/figures.hpp"
#include "server/worker/control.pb.h"
#include "vm/support/descriptor.hpp"
#include "vm/support/mapping.hpp"

namespace ferry {

/// What the programs of one token, or of the whole server, are using.
struct Pool {
  static constexpr uint32_t max_seats = 4096;

  std::atomic<uint64_t> bytes;
  /// A call holds a seat by writing its worker's number there, so a dead worker's can be freed.
  std::array<std::atomic<uint32_t>, max_seats> seats;
};

/// One worker's figures. Only it writes them while it lives.
struct Gauge {
  /// `outcome` is a wire::Result::Status.
  void count_call(int outcome, double seconds);
  /// Adds this worker's totals.
  void add_to(status::Calls& calls) const;

  std::atomic<uint64_t> reserved_bytes;
  std::atomic<uint32_t> in_call;
  std::atomic<uint64_t> bytes_received;
  std::atomic<uint64_t> bytes_sent;
  std::atomic<uint64_t> nanoseconds;
  std::array<std::atomic<uint64_t>, 5> by_outcome;
  std::array<std::atomic<uint64_t>, status::call_time_bounds.size() + 1> by_time;
};

/// Zeroes, whose number nobody can change. Throws Error.
Descriptor make_meter_file(size_t size);
Mapping map_meter_file(const Descriptor& file, size_t size);

template <typename Meter>
class Shared {
 public:
  static Descriptor make_file() { return make_meter_file(sizeof(Meter)); }

  /// The file may be closed afterwards.
  explicit Shared(const Descriptor& file) : mapping_(map_meter_file(file, sizeof(Meter))) {}
  Meter& operator*() const { return *reinterpret_cast<Meter*>(mapping_.data()); }
  Meter* operator->() const { return &**this; }

 private:
  Mapping mapping_;
};

/// One program's claim on its token's quotas and on the server. The front door and the worker each
/// have one over the same meters, and only one of them uses it at a time.
class Allowance {
 public:
  Allowance(control::Limits limits, Pool& server, Pool& token, Gauge& gauge)
      : limits_(std::move(limits)), server_(server), token_(token), gauge_(gauge) {}

  /// The program's memory is about to have so many WebAssembly pages. What it has once had stays
  /// reserved. Throws Error past the quota.
  void reserve_memory(uint32_t pages);

  /// Gives the reason if the call must be turned away.
  std::optional<std::string> begin_call();
  void end_call();

  /// Gives everything back, however the worker has ended.
  void release();

 private:
  control::Limits limits_;
  Pool& server_;
  Pool& token_;
  Gauge& gauge_;
  std::atomic<uint32_t>* server_seat_ = nullptr;
  std::atomic<uint32_t>* token_seat_ = nullptr;
};

}  // namespace ferry
