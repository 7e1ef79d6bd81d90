// One accelerator's kernels, built in the background and shared by every session with the same
// module.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "common/base/lru_map.hpp"
#include "server/gpu/daemon/context_probe.hpp"
#include "server/gpu/daemon/driver_cache.hpp"
#include "server/sandbox/analysis.hpp"

namespace ferry::opencl {

/// What the builds of all accelerators share.
struct BuildContext {
  const sandbox::SandboxedAnalysis& analysis;
  const DriverCache& driver_cache;
  Watchdog& watchdog;
};

struct BuiltKernel {
  KernelSource source;
  cl::Program program;
};

class CachedKernel {
 public:
  explicit CachedKernel(std::shared_future<BuiltKernel> built) : built_(std::move(built)) {}

  bool ready() const {
    return built_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  /// Waits. Throws Error with the reason if the loop cannot run on this accelerator.
  const BuiltKernel& get() const { return built_.get(); }

 private:
  std::shared_future<BuiltKernel> built_;
};

/// Thread-safe.
class KernelCache {
 public:
  KernelCache(Accelerator accelerator, bool has_f64, ContextProbe& probe,
              const BuildContext& context);

  /// Never waits for a build. `hash` is that of the module's bytes. Returns null while too many
  /// builds are waiting. A build that has failed is tried again, unless the loop is Unsuitable.
  std::shared_ptr<CachedKernel> find_or_start(const std::string& hash,
                                              std::shared_ptr<const std::string> module,
                                              const LoopCode& loop);

 private:
  BuiltKernel build(const std::string& module, const LoopCode& loop);
  cl::Program compile(const std::string& text);
  void forget(const std::string& hash, const LoopCode& loop);
  void build_until(const std::stop_token& stop);

  Accelerator accelerator_;
  bool has_f64_;
  ContextProbe& probe_;
  BuildContext context_;

  std::mutex mutex_;
  LruMap<std::pair<std::string, LoopCode>, std::shared_ptr<CachedKernel>> kernels_;
  std::deque<std::function<void()>> jobs_;
  std::condition_variable_any has_job_;
  std::jthread builder_;
};

}  // namespace ferry::opencl
