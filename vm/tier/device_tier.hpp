// The native tier of one instance: the units that it has, and how hot the other functions are.
#pragma once

#include <atomic>
#include <mutex>
#include <string_view>
#include <vector>

#include "common/wasm/call_marks.hpp"
#include "vm/native/linker.hpp"
#include "vm/native/target.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry {

class CompiledThread;

/// Thread-safe, also while the instance runs. It must outlive the instance's threads.
class DeviceTier final : public NativeTier {
 public:
  /// The instance was made with InstanceOptions::guarded and has been initialised. Its threads will
  /// have this `max_call_depth`. Throws Error with the reason if native code cannot run on it.
  DeviceTier(Instance& instance, uint32_t max_call_depth);
  ~DeviceTier() override;

  Instance& instance() const { return instance_; }
  /// What its units must be made for. Those that are portable or check bounds will do as well.
  const Target& target() const { return target_; }

  /// The unit's functions run as native code from their next calls on. It must have been made for
  /// this module and target, which is not checked. Throws Error.
  void install(std::string_view library);
  bool has(uint32_t function) const { return linker_.find(function) != nullptr; }
  /// Whether the interpreter has run the function.
  bool has_interpreted(uint32_t function) const;

  /// Each thread that is in the interpreter counts one sample for the function that it is in.
  void sample();
  /// For each function, its samples so far.
  std::vector<uint32_t> samples() const;

  // NativeTier.

  std::unique_ptr<NativeThread> make_thread(Thread& thread) override;
  void intercept(uint32_t function, bool on) override;
  void forget_table() override { linker_.forget_table(); }
  void note_sample(uint32_t function) override;

 private:
  friend class CompiledThread;

  FerryInstance describe_instance();

  Instance& instance_;
  const uint32_t max_call_depth_;
  const Target target_;
  const CallMarks marks_;
  const std::optional<uint32_t> tls_base_;
  std::vector<FerryU64*> globals_;
  Linker linker_;
  mutable std::mutex mutex_;  ///< Guards the next two.
  std::vector<uint32_t> samples_;
  std::vector<CompiledThread*> threads_;
};

}  // namespace ferry
