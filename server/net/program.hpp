// A module that the server holds, with its profile and its compiled functions. All the devices that
// run the module share it.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>

#include "server/sandbox/analysis.hpp"
#include "server/translate/code_cache.hpp"
#include "server/worker/control.hpp"
#include "vm/offload/clock.hpp"

namespace ferry {

struct CompileCounts {
  std::atomic<uint64_t> pending = 0;
  std::atomic<uint64_t> done = 0;
  std::atomic<uint64_t> failed = 0;
};

struct Toolchain {
  sandbox::Analyst analyst;
  CodeCache& cache;
  CompileCounts& counts;
  /// Runs a job on one of the threads that compile. May throw Error.
  std::function<void(std::function<void()>)> enqueue;
};

/// Thread-safe.
class ServedProgram : public std::enable_shared_from_this<ServedProgram> {
 public:
  using Code = std::shared_future<control::Compiled>;

  /// `path` is where the module is stored.
  ServedProgram(std::shared_ptr<const Module> module, std::filesystem::path path);

  const Module& module() const { return *module_; }
  const std::filesystem::path& path() const { return path_; }

  /// The candidates, as JSON. The first call takes a while. Throws Error.
  const std::string& profile(const sandbox::Analyst& analyst);
  /// Starts the compiler if the code is not there. A failure is in the result.
  Code compile(uint32_t function, const Toolchain& toolchain);
  /// The functions whose code is there now.
  std::vector<control::Compiled> compiled();

 private:
  struct Entry {
    Code code;
    /// When a failure is no longer believed.
    Time retry_at = {};
    bool usable() const;
  };

  void build(uint32_t function, const Toolchain& toolchain,
             const std::shared_ptr<std::promise<control::Compiled>>& promise, bool may_compile);
  bool obtain(const Toolchain& toolchain, bool may_compile, control::Compiled& compiled) const;
  void note_failure(uint32_t function, Clock::duration cost);

  std::shared_ptr<const Module> module_;
  std::filesystem::path path_;
  std::mutex profiling_;
  std::string profile_;
  std::mutex mutex_;
  std::map<uint32_t, Entry> functions_;
};

inline bool is_ready(const ServedProgram::Code& code) {
  return code.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace ferry
