// The part of a Thread that the interpreter's handlers read and write.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/wasm/trap.hpp"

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

/// An access that a handler could not make by itself.
struct Miss {
  uint64_t last = 0;         ///< The address of its last byte, from Memory::origin.
  uint8_t store_size = 0;    ///< Zero for a load.
  bool moves_stack = false;  ///< It is no access: `last` is a new value for the C stack pointer.
};

struct ThreadState {
  std::atomic<uint32_t> interrupts = 0;
  uint32_t stack_pointer = 0;  ///< The guest's `__stack_pointer`.
  uint32_t stack_low = 0;
  uint64_t memory_end = 0;  ///< The pointer may not pass it. May lag behind growth, until a miss.
  bool intercepts = true;
  bool uses_call_gates = false;
  Trap trap = Trap::none;
  Caller* callers_top = nullptr;  ///< One past the innermost.
  Caller* callers_limit = nullptr;
  std::byte* frame_limit = nullptr;    ///< A frame of any size fits that begins below it.
  FunctionInstance* callee = nullptr;  ///< Of the latest call, for a detour to read.
  const std::byte* pc = nullptr;       ///< Where execution stopped.
  Miss miss;
  Instance* instance = nullptr;
  Thread* thread = nullptr;
  Value* globals = nullptr;  ///< By index. Only those that are per thread are used.

  // Registers that some machines and compilers cannot pass from handler to handler.
  std::byte* frame = nullptr;
  uint8_t* memory = nullptr;
  uint64_t memory_size = 0;
  uint32_t i32 = 0;
  uint64_t i64 = 0;
  float f32 = 0;
  double f64 = 0;
};

}  // namespace ferry::interpreter
