#include "server/access/worker_monitor.hpp"

#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "common/base/error.hpp"

namespace ferry {
namespace {

constexpr std::chrono::milliseconds period{200};

uint64_t filled_bytes(int file) {
  struct stat status{};
  return ::fstat(file, &status) == 0 ? uint64_t{512} * status.st_blocks : 0;
}

}  // namespace

WorkerMonitor::Watch::Watch(WorkerMonitor& monitor, pid_t worker, int memory_file,
                            QuotaLedger::Lease& lease)
    : monitor_(monitor),
      worker_(worker),
      memory_file_(memory_file),
      empty_file_bytes_(filled_bytes(memory_file)),
      lease_(lease) {
  if (const int code = ::clock_getcpuclockid(worker, &cpu_clock_); code != 0) {
    fail_errno("cannot measure a worker's CPU time", code);
  }
  const std::lock_guard lock(monitor_.mutex_);
  monitor_.watches_.insert(this);
  monitor_.changed_.notify_one();
}

std::optional<std::string> WorkerMonitor::Watch::finish() {
  const std::lock_guard lock(monitor_.mutex_);
  if (monitor_.watches_.erase(this) != 0) {
    lease_.audit({.cpu_seconds = new_cpu_seconds()}, Clock::now());
  }
  return breach_;
}

double WorkerMonitor::Watch::new_cpu_seconds() {
  timespec used{};
  if (::clock_gettime(cpu_clock_, &used) != 0) return 0;
  const double total = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
  return total - std::exchange(cpu_seconds_, total);
}

uint64_t WorkerMonitor::Watch::held_bytes() const {
  // The file's pages count whether they are mapped or not.
  uint64_t bytes = std::max(filled_bytes(memory_file_), empty_file_bytes_) - empty_file_bytes_;
  std::ifstream status(fmt::format("/proc/{}/status", worker_));
  for (std::string line; std::getline(status, line);) {
    for (const std::string_view name : {"RssAnon:", "VmSwap:", "VmPTE:"}) {
      if (line.starts_with(name)) bytes += std::strtoull(&line[name.size()], nullptr, 10) << 10;
    }
  }
  return bytes;
}

void WorkerMonitor::Watch::look(double seconds) {
  const double cpu_seconds = new_cpu_seconds();
  auto breach =
      lease_.audit({seconds, cpu_seconds, cpu_seconds > 0 ? held_bytes() : 0}, Clock::now());
  if (!breach || breach_) return;
  breach_ = std::move(breach);
  ::kill(worker_, SIGKILL);
}

void WorkerMonitor::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && changed_.wait(lock, stop, [&] { return !watches_.empty(); })) {
    changed_.wait_for(lock, stop, period, [] { return false; });
    // Periods are counted, and not the clock, so that a server that was suspended kills nobody.
    for (Watch* watch : watches_) watch->look(in_seconds(period));
  }
}

}  // namespace ferry
