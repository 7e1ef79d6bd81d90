// What is known of each loop, for every session with the same module and across restarts.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

#include "common/base/lru_map.hpp"
#include "server/sandbox/analysis.hpp"
#include "server/schedule/loop_history.hpp"

namespace ferry::opencl {

struct KnownLoop {
  KnownLoop(KernelProfile body, std::string file);

  const std::string name;
  const std::string file_name;
  const KernelProfile profile;
  /// Guarded by the scheduler.
  schedule::LoopHistory history;

  /// What the last worker to say so has learned about the loop's pages, as it sent it.
  std::string lessons() const;
  void keep_lessons(std::string lessons);

 private:
  mutable std::mutex mutex_;
  std::string lessons_;
};

/// Thread-safe.
class KnownLoops {
 public:
  /// Histories are kept in `folder`, unless that is empty.
  KnownLoops(std::filesystem::path folder, const sandbox::SandboxedAnalysis& analysis);

  /// `hash` is that of the module's bytes. Throws Error if `loop` cannot be profiled.
  std::shared_ptr<KnownLoop> find(const std::string& hash, const std::string& module,
                                  const LoopCode& loop);

  /// A failure only costs the history, and is ignored.
  void save(const KnownLoop& loop, const schedule::LoopHistory& history);

 private:
  void prune();

  std::filesystem::path folder_;
  const sandbox::SandboxedAnalysis& analysis_;
  std::mutex mutex_;
  LruMap<std::pair<std::string, LoopCode>, std::shared_ptr<KnownLoop>> loops_;
  std::atomic<uint64_t> saves_ = 0;
};

}  // namespace ferry::opencl
