// Gets native code to one instance's tier: from a file, the cache, a compiler or a server.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/base/event.hpp"
#include "vm/include/ferry/options.hpp"
#include "vm/include/ferry/report.hpp"
#include "vm/pack/code_receiver.hpp"
#include "vm/pack/pack_cache.hpp"
#include "vm/supply/compile_job.hpp"
#include "vm/supply/heat.hpp"
#include "vm/tier/device_tier.hpp"

namespace ferry {

/// While code is missing and there is a compiler, a thread of its own samples the interpreter,
/// runs one CompileJob at a time, and installs what that gives.
class CodeSupply final : public CodeReceiver {
 public:
  using Steady = std::chrono::steady_clock;

  struct Options {
    /// Whether the whole module is compiled, and not only what turns out to run.
    bool whole_module = false;
    /// If set, this is the only source of code.
    std::filesystem::path file;
    std::filesystem::path cache;
  };

  /// Installs what the file or the cache has. Throws Error if the file does not fit.
  CodeSupply(DeviceTier& tier, Options options);
  ~CodeSupply() override;

  /// With `whole_module`, waits for its code. False if `interrupted` has become true. Throws Error
  /// if the code cannot be had.
  bool await_code(const std::function<bool()>& interrupted);
  /// Ends compiling for good. It first waits for the code that earlier runs have lacked too, but
  /// not past `limit`, nor once `interrupted` is true.
  void finish(Steady::time_point limit, const std::function<bool()>& interrupted);

  /// Where the newest code came from, as in TierReport.
  std::string source() const;
  /// Why a function that the interpreter has run had no code.
  std::string why_interpreted() const;

  // CodeReceiver.

  std::optional<WantedCode> wanted_code() override;
  void accept_code(std::string_view pack) override;
  void expect_code() override;
  void expect_no_code(const std::string& reason) override;

 private:
  /// The thread's work. It only moves down this list.
  enum class Stage : uint8_t {
    watching,  ///< It compiles what has run, with idle processors, once that is worth it.
    hurrying,  ///< Somebody waits, so it compiles all that is wanted, and then ends.
    ended,
  };

  // All of these but the first three need the lock.
  void start_thread();
  void stop_thread();
  void work();

  void load_file();
  bool lacks(uint32_t function) const;
  std::vector<uint32_t> lacking_functions() const;
  bool take(const PackRecord& record, const char* source);
  void read_cache();

  void note_samples(uint32_t ticks);
  Heat::Duration interpreted_time() const;
  bool forget_compiled(Heat& heat) const;
  Heat heat() const;
  bool is_due(const Heat& heat);
  void start_job();
  void collect_job();
  void end_job();
  void give_up(const std::string& reason);
  void save_heat();
  template <typename Ready>
  bool wait(std::unique_lock<std::mutex>& lock, Steady::time_point limit,
            const std::function<bool()>& interrupted, Ready ready);

  DeviceTier& tier_;
  const Module& module_;
  const Options options_;
  const PackCodec codec_;
  const Steady::time_point started_ = Steady::now();
  std::optional<CompileSetup> setup_;
  std::optional<Event> wake_;
  std::thread thread_;

  mutable std::mutex mutex_;  ///< Guards all the rest.
  std::condition_variable changed_;
  Stage stage_ = Stage::ended;
  PackCache cache_;
  const char* source_ = "";
  std::map<uint32_t, std::string> refusals_;
  /// Why the device cannot compile, or empty.
  std::string obstacle_;
  bool expects_server_ = false;
  std::string server_problem_;

  Heat earlier_runs_;
  std::vector<uint32_t> samples_;
  uint64_t sample_count_ = 0;
  /// The ticks in which any thread was in the interpreter.
  uint64_t interpreted_ticks_ = 0;
  /// Whether the interpreter's time has been worth a compiler.
  bool is_warm_ = false;

  std::optional<CompileJob> job_;
  bool job_is_idle_ = false;
  Steady::time_point last_arrival_;
  Steady::time_point next_attempt_;
  Steady::time_point next_small_job_;
  Steady::duration small_job_pause_;
};

}  // namespace ferry
