// Ends the periods in which tiny calls skip the decision. It has a thread of its own, since the
// connection's may wait for a slow server for seconds.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace ferry {

/// Its functions are for the program's thread.
class GateTimer {
 public:
  ~GateTimer() { stop(); }

  /// Runs a quick task after about `seconds`. If the system has no thread to spare, the task is
  /// dropped: a period that never ends can cost an offload, but no time.
  void run_later(double seconds, std::function<void()> task);
  /// Drops the tasks that have not run.
  void stop();

 private:
  using Steady = std::chrono::steady_clock;

  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Steady::time_point, std::function<void()>> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ferry
