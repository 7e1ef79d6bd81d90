// Starting workers. One is kept ready in its sandbox, so that a device does not wait for a process.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "vm/offload/channel.hpp"
#include "vm/support/process.hpp"

namespace ferry {

/// What every worker begins with, whatever its program. The descriptors stay their owners'.
struct WorkerOutfit {
  bool seccomp;
  int opencl_socket;
  int server_pool_file;
  int load_board;
  int load_tally;
};

/// It ends with this object, or with the thread that made it.
class WorkerProcess {
 public:
  /// Returns when the worker is confined and waits for a program. Throws Error.
  explicit WorkerProcess(const WorkerOutfit& outfit);

  Process& process() { return *process_; }
  Channel& control() { return *control_; }
  /// Throws Error.
  void give(std::span<const int> files) const;

 private:
  std::optional<Channel> control_;
  Descriptor file_socket_;
  std::optional<Process> process_;
};

/// Thread-safe, and must outlive the workers that it gives.
class WorkerSupply {
 public:
  explicit WorkerSupply(const WorkerOutfit& outfit);

  /// A worker that has served nobody: the spare one, or else a new one. Throws Error.
  std::unique_ptr<WorkerProcess> take();
  /// Has a spare started, if there is none.
  void replenish();

 private:
  void keep_spare(const std::stop_token& stop);

  const WorkerOutfit outfit_;
  std::mutex mutex_;
  std::condition_variable_any wanted_changed_;
  bool wanted_ = true;
  std::unique_ptr<WorkerProcess> spare_;
  std::jthread keeper_;
};

}  // namespace ferry
