// The gateway's own count of what each token and the whole server are using: memory, seats for
// calls, CPU time and connections. It reads no clock and knows no process.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "server/access/leaky_bucket.hpp"
#include "server/access/quotas.hpp"
#include "server/control/worker_stats.hpp"

namespace ferry {

/// What the kernel says of a worker.
struct WorkerUsage {
  /// Both are since the last look.
  double seconds = 0;
  double cpu_seconds = 0;
  /// The memory that it holds, or zero if it has not run.
  uint64_t bytes = 0;
};

/// Thread-safe, and must outlive its leases.
class QuotaLedger {
  /// One token's. It outlasts the token's programs, so that reconnecting forgives nothing.
  struct Balance {
    Quotas quotas;
    uint64_t bytes = 0;
    uint64_t seats = 0;
    LeakyBucket cpu_seconds;
    LeakyBucket connections;
  };

 public:
  /// What a worker may hold besides two copies of its program: messages, code and stacks.
  static constexpr uint64_t free_worker_bytes = 192 << 20;
  /// A call may wait for a turn and then run, each for its time limit. A worker ends itself soon
  /// after that, so only one that is out of control lasts this much longer.
  static constexpr double overtime_seconds = 30;

  /// One program's share, until it is destroyed.
  class Lease {
   public:
    /// For a token that has connected.
    Lease(QuotaLedger& ledger, const std::string& token,
          std::shared_ptr<Shared<WorkerStats>> stats);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// The program needs `fixed_bytes`, and a memory of so many pages. Throws Error if it cannot
    /// have them.
    void reserve(uint64_t fixed_bytes, uint32_t pages);
    control::Grant grant(const control::Claim& claim, Time now);
    /// Counts what the worker has used. Gives the reason if it must be ended.
    std::optional<std::string> audit(const WorkerUsage& usage, Time now);

   private:
    friend QuotaLedger;

    void reserve_bytes(uint64_t bytes);
    uint32_t reserve_ahead(uint32_t pages);
    void take_seat(Time now);
    void leave_seat();

    QuotaLedger& ledger_;
    Balance* balance_ = nullptr;
    const std::shared_ptr<Shared<WorkerStats>> stats_;
    uint64_t fixed_bytes_ = 0;
    uint64_t bytes_ = 0;
    uint64_t calls_ended_ = 0;
    /// Since a call last began or ended: the time in a call, and the CPU time outside one.
    double busy_seconds_ = 0;
  };

  /// `free_bytes` gives the memory that the machine has left.
  QuotaLedger(unsigned server_calls, std::function<uint64_t()> free_bytes)
      : server_calls_(server_calls), free_bytes_(std::move(free_bytes)) {}

  /// Counts a connection of the token with this hash, all of whose `quotas` are set and apply from
  /// now on. Throws Error past the quota of connections.
  void connect(const std::string& token, const Quotas& quotas, Time now);

 private:
  /// Of `owner`, or of anyone if that is null. False if all are in calls.
  bool free_idle_seat(const Balance* owner);

  const unsigned server_calls_;
  const std::function<uint64_t()> free_bytes_;
  std::mutex mutex_;
  std::map<std::string, Balance> balances_;
  std::set<Lease*> seated_;
};

}  // namespace ferry
