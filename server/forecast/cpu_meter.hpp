// Measures the demand for the processors that the server may use, whoever it comes from.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "common/base/clock.hpp"

namespace ferry {

/// Utilisation stops at 100%, which is where a call begins to suffer. So the load also counts the
/// threads that wait: a new thread takes max(1, load + 1 / cores) times as long as on a free core.
struct CpuSample {
  double cores = 1;
  double load = 0;
};

/// The processors in this thread's affinity mask.
std::set<int> allowed_cpus();

/// A file that cannot be read counts as no load and no limit.
class CpuMeter {
 public:
  /// `root` holds proc/ and sys/.
  CpuMeter(std::filesystem::path root, Time now);

  /// Counts the threads that want to run. The kernel keeps no sum of that, so several glances
  /// should come between two samples.
  void glance();
  /// Of the time since the last one.
  CpuSample sample(const std::set<int>& cpus, Time now);

 private:
  struct Ticks {
    double busy = 0;
    double all = 0;
  };
  /// The tightest CPU limit of this process's cgroup and its ancestors.
  struct Quota {
    std::filesystem::path folder;
    double cores = 0;
    /// The seconds that its threads have run or been throttled.
    double demand = 0;
  };
  /// Threads that wait for our processors, and for any.
  struct Waiting {
    double ours = 0;
    double all = 0;
  };

  double machine_load(const std::set<int>& cpus, Time now);
  std::map<int, Ticks> read_ticks() const;
  std::optional<Quota> read_quota() const;
  void take_census(const std::set<int>& cpus, Time now);

  std::filesystem::path root_;
  Time sampled_at_;
  std::map<int, Ticks> ticks_;
  std::optional<Quota> quota_;
  double runnable_ = 0;
  int glances_ = 0;
  Waiting census_;
  Time next_census_;
};

}  // namespace ferry
