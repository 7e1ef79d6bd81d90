#include "server/forecast/cpu_meter.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <utility>
#include <vector>

#include "common/base/cpu_time.hpp"
#include "common/base/kernel_files.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// A census of all threads may take this part of a core.
constexpr double census_budget = 0.004;

double figure(const fs::path& file, std::string_view name = "") {
  return static_cast<double>(kernel_number(file, name).value_or(0));
}

/// The entries whose names are numbers. Processes come and go, so errors just end the list.
std::vector<fs::path> numbered_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (std::isdigit(entry->path().filename().native()[0]) != 0) paths.push_back(entry->path());
  }
  return paths;
}

/// The processor of a thread that runs or wants to. See proc_pid_stat(5).
std::optional<int> cpu_if_runnable(const fs::path& task) {
  std::string line;
  std::getline(std::ifstream(task / "stat"), line);
  // The second field is the thread's name, in parentheses, and may hold anything.
  const size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos || line[name_end + 2] != 'R') return std::nullopt;
  std::istringstream fields(line.substr(name_end + 2));
  std::string skipped;
  for (int field = 3; field < 39; ++field) fields >> skipped;
  int cpu = 0;
  return fields >> cpu ? std::optional(cpu) : std::nullopt;
}

}  // namespace

std::set<int> allowed_cpus() {
  cpu_set_t mask{};
  ::sched_getaffinity(0, sizeof mask, &mask);
  std::set<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.insert(cpu);
  }
  return cpus;
}

CpuMeter::CpuMeter(fs::path root, Time now)
    : root_(std::move(root)), sampled_at_(now), ticks_(read_ticks()), quota_(read_quota()) {}

void CpuMeter::glance() {
  std::string average;
  int runnable = 0;
  std::ifstream(root_ / "proc/loadavg") >> average >> average >> average >> runnable;
  // One of them is this thread.
  runnable_ += std::max(runnable - 1, 0);
  ++glances_;
}

CpuSample CpuMeter::sample(const std::set<int>& cpus, Time now) {
  const CpuSample machine{std::max(static_cast<double>(cpus.size()), 1.0), machine_load(cpus, now)};
  const double seconds = in_seconds(now - std::exchange(sampled_at_, now));
  const std::optional<Quota> before = std::exchange(quota_, read_quota());
  if (!quota_ || quota_->cores >= machine.cores) return machine;

  const bool comparable = before && before->folder == quota_->folder && seconds > 0;
  const double demand = comparable ? (quota_->demand - before->demand) / seconds : 0;
  // Whichever would slow a new thread more: the quota, or the others on the machine.
  return {quota_->cores, std::max({demand / quota_->cores,
                                   machine.load + 1 / machine.cores - 1 / quota_->cores, 0.0})};
}

double CpuMeter::machine_load(const std::set<int>& cpus, Time now) {
  std::map<int, Ticks> before = std::exchange(ticks_, read_ticks());
  double running = 0;
  double running_here = 0;
  Waiting likely;
  for (const auto& [cpu, ticks] : ticks_) {
    const double busy = std::clamp(
        (ticks.busy - before[cpu].busy) / std::max(ticks.all - before[cpu].all, 1.0), 0.0, 1.0);
    // Threads mostly wait for processors that are never idle.
    const double saturation = std::pow(busy, 4) + 1e-6;
    running += busy;
    likely.all += saturation;
    if (!cpus.contains(cpu)) continue;
    running_here += busy;
    likely.ours += saturation;
  }
  const double runnable = std::exchange(runnable_, 0) / std::max(std::exchange(glances_, 0), 1);
  double waiting = std::max(runnable - running, 0.0);
  if (likely.ours == 0) return 0;
  if (likely.ours < likely.all) {
    // The kernel counts them for the whole machine. In a container the census sees only some.
    if (waiting >= 1 && now >= next_census_) take_census(cpus, now);
    const double fresh = now < next_census_ + std::chrono::seconds(1) ? 4 : 0;
    waiting *= (likely.ours + fresh * census_.ours) / (likely.all + fresh * census_.all);
  }
  return (running_here + waiting) / static_cast<double>(cpus.size());
}

std::map<int, CpuMeter::Ticks> CpuMeter::read_ticks() const {
  std::map<int, Ticks> all;
  std::ifstream file(root_ / "proc/stat");
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    if (line.starts_with("cpu ")) continue;
    std::istringstream fields(line.substr(3));
    int cpu = 0;
    fields >> cpu;
    // user, nice, system, idle, iowait, irq, softirq and steal. See proc_stat(5).
    double count = 0;
    for (int field = 0; field < 8 && fields >> count; ++field) {
      all[cpu].all += count;
      if (field != 3 && field != 4) all[cpu].busy += count;
    }
  }
  return all;
}

std::optional<CpuMeter::Quota> CpuMeter::read_quota() const {
  std::optional<Quota> tightest;
  for (const Cgroup& group : cgroups("cpu", root_)) {
    const std::optional<double> cores = group.cpu_quota();
    if (!cores || (tightest && *cores > tightest->cores)) continue;
    const fs::path stat = group.folder / "cpu.stat";
    const fs::path usage = root_ / "sys/fs/cgroup/cpuacct" / group.name / "cpuacct.usage";
    tightest = {group.folder, *cores,
                group.unified ? 1e-6 * (figure(stat, "usage_usec") + figure(stat, "throttled_usec"))
                              : 1e-9 * (figure(usage) + figure(stat, "throttled_time"))};
  }
  return tightest;
}

void CpuMeter::take_census(const std::set<int>& cpus, Time now) {
  const double start = thread_seconds();
  const std::string self = std::to_string(::gettid());
  std::map<int, int> threads;
  for (const fs::path& process : numbered_in(root_ / "proc")) {
    for (const fs::path& task : numbered_in(process / "task")) {
      if (task.filename() == self) continue;
      if (const std::optional<int> cpu = cpu_if_runnable(task)) ++threads[*cpu];
    }
  }
  census_ = {};
  for (const auto& [cpu, count] : threads) {
    census_.all += count - 1;
    if (cpus.contains(cpu)) census_.ours += count - 1;
  }
  next_census_ = now + from_seconds((thread_seconds() - start) / census_budget);
}

}  // namespace ferry
