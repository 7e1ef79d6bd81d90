// Starting workers. One is kept ready in its sandbox, so that a device does not wait for a process.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "common/base/channel.hpp"
#include "common/base/process.hpp"

namespace ferry {

/// What every worker begins with, whatever its program. The descriptors stay their owners'.
struct WorkerConfig {
  bool seccomp;
  int opencl_socket;
  int forecast_page;
  int forecast_receipts;
};

/// It ends with this object, or with the thread that made it.
class WorkerProcess {
 public:
  /// Returns when the worker is confined and waits for a program. Throws Error.
  explicit WorkerProcess(const WorkerConfig& config);

  Process& process() { return *process_; }
  Channel& control() { return *control_; }
  /// The file that holds its program's memory.
  int memory_file() const { return memory_file_.get(); }

  struct Ending {
    int status;
    std::string cause;
    /// The end of what it wrote on standard error, such as the C library's reason to abort.
    std::string output;
  };
  /// Kills it, unless it has ended by itself, and waits. `said` is its own account of its end, if
  /// that has been read already.
  Ending end(std::string said = {});

 private:
  std::optional<Channel> control_;
  /// A pipe from its standard error.
  Descriptor output_;
  Descriptor memory_file_;
  std::optional<Process> process_;
};

/// Thread-safe, and must outlive the workers that it gives.
class WorkerSupply {
 public:
  explicit WorkerSupply(const WorkerConfig& config);

  /// A worker that has served nobody: the spare one, or else a new one. Throws Error.
  std::unique_ptr<WorkerProcess> take();
  /// Has a spare started, if there is none.
  void replenish();

 private:
  void keep_spare(const std::stop_token& stop);

  const WorkerConfig config_;
  std::mutex mutex_;
  std::condition_variable_any wanted_changed_;
  bool wanted_ = true;
  std::unique_ptr<WorkerProcess> spare_;
  std::jthread keeper_;
};

}  // namespace ferry
