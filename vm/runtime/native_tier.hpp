// What an instance and its threads need of the tier that runs compiled code beside the interpreter.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/wasm/trap.hpp"
#include "common/wasm/types.hpp"

namespace ferry {

class Thread;
struct FunctionInstance;

/// Where the innermost compiled function of a nest has left for the host. Zero stands for unknown.
struct NativeExit {
  uint32_t site = 0;      ///< Of a call, as CallMarks counts.
  uint32_t position = 0;  ///< Of any other instruction, in the module.
};

/// The part of a Thread that runs compiled code.
class NativeThread {
 public:
  virtual ~NativeThread() = default;
  /// Runs a call from the host on a stack that has room for compiled frames.
  virtual void on_own_stack(void (*call)(void*), void* argument) = 0;
  /// Whether the function has code that this thread can run.
  virtual bool can_run(const FunctionInstance& function) const = 0;
  /// The marks of a call in which `depth` calls may nest, and of those inside it. CallMarks reads
  /// them, and one that names no function ends them.
  virtual std::span<volatile uint32_t> marks(uint32_t depth) = 0;
  /// After a trap or an exception, the marks are left as they were. `exit` is kept up to date.
  virtual Trap run(FunctionInstance& function, uint32_t depth, std::span<const Value> arguments,
                   std::span<Value> results, NativeExit& exit) = 0;
  /// The Thread has just been interrupted. Safe on any thread and in a signal handler.
  virtual void interrupt() = 0;
};

class NativeTier {
 public:
  virtual ~NativeTier() = default;
  /// Throws Error.
  virtual std::unique_ptr<NativeThread> make_thread(Thread& thread) = 0;
  /// Follows Instance::set_intercepted.
  virtual void intercept(uint32_t function, bool on) = 0;
  /// Table 0 is about to change, or another instance may change it.
  virtual void forget_table() = 0;
  /// The interpreter was in this function when its thread was sampled.
  virtual void note_sample(uint32_t function) = 0;
};

}  // namespace ferry
