// The part of a Thread that the interpreter's handlers read and write.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ferry {
class Instance;
class Thread;
struct FunctionInstance;
}  // namespace ferry

namespace ferry::interpreter {

/// Where a call returns to.
struct Caller {
  const std::byte* pc;
  std::byte* frame;
};

struct ThreadState {
  std::atomic<uint32_t> interrupts = 0;
  uint32_t stack_pointer = 0;  ///< The guest's `__stack_pointer`.
  uint32_t stack_low = 0;
  bool uses_call_gates = false;
  Caller* callers_top = nullptr;  ///< One past the innermost.
  Caller* callers_limit = nullptr;
  std::byte* frame_limit = nullptr;
  FunctionInstance* callee = nullptr;  ///< Of the latest call, for a detour to read.
  const std::byte* trap_pc = nullptr;
  Instance* instance = nullptr;
  Thread* thread = nullptr;
};

}  // namespace ferry::interpreter
