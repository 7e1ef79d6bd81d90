// How one handler passes control, and the machine's registers, to the next.
//
// 1. A step is a function over Registers. A handler runs one step, or a row of them, inlined.
// 2. Under clang a handler ends in a tail call, with the registers as its arguments. Other
//    compilers do not promise tail calls, so there a handler returns to a loop.
// 3. A step changes nothing until its memory accesses are known to succeed. So after a miss it is
//    simply run again, by the handler that it has of its own even inside a row.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "common/wasm/trap.hpp"
#include "vm/runtime/thread_state.hpp"

#define FERRY_INLINE [[gnu::always_inline]] inline

// What a handler's parameters leave out of its Registers is kept in the ThreadState.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FERRY_TAIL_CALLS 1
#define FERRY_CONVENTION __attribute__((preserve_none))
// On x86-64 this order gives `pc` and `frame` the registers whose addressing is shortest.
#define FERRY_PARAMETERS                                                       \
  ThreadState *state, uint64_t memory_size, std::byte *frame, uint8_t *memory, \
      const std::byte *pc, uint32_t i32, uint64_t i64, float f32, double f64
#define FERRY_ARGUMENTS state, memory_size, frame, memory, pc, i32, i64, f32, f64
#define FERRY_REGISTERS pc, frame, state, memory, memory_size, i32, i64, f32, f64
#else
#if defined(__clang__) && defined(__ARM_PCS_VFP)
#define FERRY_TAIL_CALLS 1
#else
#define FERRY_TAIL_CALLS 0
#endif
#define FERRY_CONVENTION
#define FERRY_PARAMETERS \
  const std::byte *pc, std::byte *frame, ThreadState *state, uint32_t i32, float f32, double f64
#define FERRY_ARGUMENTS pc, frame, state, i32, f32, f64
#define FERRY_REGISTERS \
  pc, frame, state, state->memory, state->memory_size, i32, state->i64, f32, f64
#endif

#if FERRY_TAIL_CALLS
#define FERRY_TAIL_CALL [[clang::musttail]] return
#else
#define FERRY_TAIL_CALL return
#endif

namespace ferry::interpreter {

static_assert(std::endian::native == std::endian::little);

struct Registers {
  const std::byte*& pc;  ///< The start of the present step.
  std::byte*& frame;
  ThreadState* state;
  uint8_t*& memory;       ///< Memory::origin.
  uint64_t& memory_size;  ///< From the origin. May lag behind growth, until a miss.
  uint32_t& i32;
  uint64_t& i64;
  float& f32;
  double& f64;
};

/// How a step ended.
enum class Flow {
  next,
  jump,
  interrupted,
  miss,  ///< The access in ThreadState::miss is out of bounds, watched, or in new pages.
  stop,  ///< With ThreadState::trap, which is none at the end of the outermost call.
};

using Handler = bool(FERRY_CONVENTION*)(FERRY_PARAMETERS);

/// Of any operand, which may be a pointer.
template <typename T>
inline constexpr size_t width = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

/// Guest memory may be unaligned, and so may wide operands in code.
template <typename T>
FERRY_INLINE T read(const void* address) {
  T value;
  std::memcpy(&value, address, width<T>);
  return value;
}
template <typename T>
FERRY_INLINE void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

FERRY_INLINE Handler handler_at(const std::byte* pc) {
  return read<Handler>(__builtin_assume_aligned(pc, alignof(uint32_t)));
}

/// Reads the present step's operands in order.
class Cursor {
 public:
  FERRY_INLINE explicit Cursor(const Registers& registers)
      : position_(registers.pc + sizeof(Handler)) {}

  template <typename T>
  FERRY_INLINE T take() {
    position_ += width<T>;
    return read<T>(__builtin_assume_aligned(position_ - width<T>, alignof(uint32_t)));
  }
  FERRY_INLINE void skip(size_t bytes) { position_ += bytes; }
  FERRY_INLINE const std::byte* position() const { return position_; }

 private:
  const std::byte* position_;
};

FERRY_INLINE Flow stop(Registers& registers, Trap trap) {
  registers.state->trap = trap;
  return Flow::stop;
}

FERRY_INLINE bool is_interrupted(const Registers& registers) {
  return registers.state->interrupts.load(std::memory_order_relaxed) != 0;
}

FERRY_INLINE Flow jump_by(Registers& registers, int32_t distance) {
  if (is_interrupted(registers)) [[unlikely]] {
    return Flow::interrupted;
  }
  registers.pc += distance;
  return Flow::jump;
}

/// The handlers that take over after a miss, to trap or try the step again, and at an interrupt.
FERRY_CONVENTION bool recover(FERRY_PARAMETERS);
FERRY_CONVENTION bool interrupt(FERRY_PARAMETERS);

/// Gives false when execution has stopped. With tail calls it gives nothing else.
template <Flow step(Registers&)>
FERRY_CONVENTION bool handler(FERRY_PARAMETERS) {
  Registers registers{FERRY_REGISTERS};
  const Flow flow = step(registers);
  if (flow == Flow::stop) {
    state->pc = pc;
    return false;
  }
  if (flow == Flow::miss) FERRY_TAIL_CALL recover(FERRY_ARGUMENTS);
  if (flow == Flow::interrupted) FERRY_TAIL_CALL interrupt(FERRY_ARGUMENTS);
#if FERRY_TAIL_CALLS
  FERRY_TAIL_CALL handler_at(pc)(FERRY_ARGUMENTS);
#else
  state->pc = pc;
  state->frame = frame;
  state->i32 = i32;
  state->f32 = f32;
  state->f64 = f64;
  return true;
#endif
}

}  // namespace ferry::interpreter
