// Measures workers from outside, charges their tokens, and kills one that breaks its quotas.
#pragma once

#include <condition_variable>
#include <thread>

#include "server/access/quota_ledger.hpp"

namespace ferry {

/// Thread-safe, and must outlive its watches.
class WorkerMonitor {
 public:
  /// One worker is watched until `finish` or destruction, which must come before it is reaped.
  class Watch {
   public:
    /// `memory_file` holds the program's memory, and stays the caller's. Throws Error.
    Watch(WorkerMonitor& monitor, pid_t worker, int memory_file, QuotaLedger::Lease& lease);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { finish(); }

    /// Charges the last of its CPU time. Gives the reason if the monitor has killed it.
    std::optional<std::string> finish();

   private:
    friend WorkerMonitor;

    double new_cpu_seconds();
    uint64_t held_bytes() const;
    void look(double seconds);

    WorkerMonitor& monitor_;
    const pid_t worker_;
    const int memory_file_;
    /// Some kernels, such as gVisor, call a sparse file full.
    const uint64_t empty_file_bytes_;
    QuotaLedger::Lease& lease_;
    clockid_t cpu_clock_ = {};
    double cpu_seconds_ = 0;
    std::optional<std::string> breach_;
  };

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<Watch*> watches_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace ferry
