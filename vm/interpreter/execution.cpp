// The handlers that belong to no function: entries, the exit, and recovery from a miss.
#include "vm/interpreter/execution.hpp"

#include "vm/interpreter/control_steps.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::interpreter {
namespace {

/// A leaf function may use this much below the C stack pointer without moving it.
constexpr uint32_t red_zone = 128;
constexpr uint32_t widest_access = 16;

Trap settle(const Miss& miss, const ThreadState& state) {
  Memory& memory = state.instance->memory();
  if (miss.moves_stack) {
    return miss.last >= state.stack_low && miss.last <= memory.size() ? Trap::none
                                                                      : Trap::c_stack_overflow;
  }
  const uint64_t last = miss.last + memory.null_guard();
  if (last < memory.size()) {
    if (miss.store_size != 0) memory.writable(last + 1 - miss.store_size, miss.store_size);
    return Trap::none;
  }
  return trap_of_access(miss.last, state);
}

/// Brings the registers that describe the memory up to date.
FERRY_INLINE void look_at_memory(ThreadState& state, uint8_t*& origin, uint64_t& size) {
  const Memory& memory = state.instance->memory();
  state.memory_end = memory.size();
  origin = memory.origin();
  size = state.memory_end - memory.null_guard();
}

FERRY_INLINE Flow recovery_step(Registers& registers) {
  ThreadState& state = *registers.state;
  const Trap trap = settle(std::exchange(state.miss, {}), state);
  look_at_memory(state, registers.memory, registers.memory_size);
  return trap == Trap::none ? Flow::jump : stop(registers, trap);
}

FERRY_INLINE Flow exit_step(Registers& registers) { return stop(registers, Trap::none); }

/// A step that only a sample or a signal has interrupted is run again.
FERRY_INLINE Flow interrupt_step(Registers& registers) {
  Thread& thread = *registers.state->thread;
  if (thread.interrupted()) return stop(registers, Trap::interrupted);
  if (thread.interrupted(Interrupt::sample)) thread.take_sample(registers.pc);
  const Trap trap = thread.take_signal();
  return trap == Trap::none ? Flow::jump : stop(registers, trap);
}

FERRY_INLINE Flow compiling_step(Registers& registers) {
  registers.pc = registers.state->thread->body_of(*registers.state->callee);
  return registers.pc != nullptr ? Flow::jump : stop(registers, Trap::host_error);
}

template <bool intercept>
FERRY_INLINE Flow detour_step(Registers& registers) {
  ThreadState& state = *registers.state;
  const Trap trap = state.thread->detour(*state.callee, intercept, registers.frame);
  if (trap != Trap::none) return stop(registers, trap);
  // The memory may have shrunk, and the call may have been into another instance.
  look_at_memory(state, registers.memory, registers.memory_size);
  return return_step(registers);
}

FERRY_INLINE bool passes_gate(const FunctionInstance& callee, const std::byte* slot) {
  CallGate* const gate = callee.gate.load(std::memory_order_acquire);
  const std::vector<ValueType>& types = callee.type->parameters;
  uint32_t passed = 0;
  return gate != nullptr &&
         gate->try_pass([&](uint32_t parameter) __attribute__((always_inline)) -> int64_t {
#pragma GCC unroll 1
           for (; passed < parameter; ++passed) slot += slot_size(types[passed]);
           return types[parameter] == ValueType::i32 ? read<int32_t>(slot) : read<int64_t>(slot);
         });
}

FERRY_INLINE Flow gate_step(Registers& registers) {
  const ThreadState& state = *registers.state;
  if (!state.intercepts || (state.uses_call_gates && passes_gate(*state.callee, registers.frame))) {
    registers.pc = state.callee->own_entry.load(std::memory_order_acquire);
  } else {
    registers.pc += sizeof(Handler);
  }
  return Flow::jump;
}

/// Interceptors nest on the native stack, so deep recursion goes on without them.
FERRY_INLINE Flow depth_step(Registers& registers) {
  const ThreadState& state = *registers.state;
  registers.pc = state.thread->may_intercept() ? detour_entry() : state.callee->own_entry.load();
  return Flow::jump;
}

/// A detour nests, so a long chain of tail calls goes on in the interpreter without any.
FERRY_INLINE Flow tail_call_step(Registers& registers) {
  const ThreadState& state = *registers.state;
  const FunctionInstance& callee = *state.callee;
  if (callee.instance != state.instance ||
      callee.index < state.instance->module().imported_functions()) {
    registers.pc = detour_entry();
  } else {
    registers.pc = state.thread->may_nest_tail_call() ? callee.entry.load() : compiling_entry();
  }
  return Flow::jump;
}

constexpr Handler exit_code[] = {handler<exit_step>};
constexpr Handler compiling_code[] = {handler<compiling_step>};
constexpr Handler detour_code[] = {handler<detour_step<true>>};
constexpr Handler native_code[] = {handler<detour_step<false>>};
constexpr Handler tail_call_code[] = {handler<tail_call_step>};
constexpr Handler intercepted_code[] = {handler<gate_step>, handler<depth_step>};

const std::byte* start_of(const Handler* code) { return reinterpret_cast<const std::byte*>(code); }

}  // namespace

FERRY_CONVENTION bool recover(FERRY_PARAMETERS) {
  FERRY_TAIL_CALL handler<recovery_step>(FERRY_ARGUMENTS);
}

FERRY_CONVENTION bool interrupt(FERRY_PARAMETERS) {
  FERRY_TAIL_CALL handler<interrupt_step>(FERRY_ARGUMENTS);
}

Trap execute(ThreadState& thread_state, const std::byte* start, std::byte* first_frame) {
  ThreadState* const state = &thread_state;
  const auto& pc = state->pc = start;
  const auto& frame = state->frame = first_frame;
  auto& memory = state->memory;
  auto& memory_size = state->memory_size;
  [[maybe_unused]] const auto& [i32, i64, f32, f64] =
      std::tie(state->i32, state->i64, state->f32, state->f64);
  while (true) {
    look_at_memory(*state, memory, memory_size);
    while (handler_at(pc)(FERRY_ARGUMENTS)) {
    }
    if (state->trap != Trap::exception || !unwind(*state)) return state->trap;
    // A catch clause may lead to the start of a loop, and so takes the place of its branch.
    if (state->thread->interrupted()) return Trap::interrupted;
    if (const Trap trap = state->thread->take_signal(); trap != Trap::none) return trap;
  }
}

const std::byte* exit_point() { return start_of(exit_code); }
const std::byte* compiling_entry() { return start_of(compiling_code); }
const std::byte* detour_entry() { return start_of(detour_code); }
const std::byte* intercepted_entry() { return start_of(intercepted_code); }
const std::byte* native_entry() { return start_of(native_code); }
const std::byte* tail_call_entry() { return start_of(tail_call_code); }

Trap trap_of_access(uint64_t last, const ThreadState& state) {
  const uint32_t guard = state.instance->memory().null_guard();
  // An address below the origin has wrapped to the end of the address space. So has the red zone
  // of a full stack that comes first in memory.
  const bool in_red_zone = state.instance->c_stack() && state.stack_pointer < guard + red_zone &&
                           static_cast<uint32_t>(last + red_zone) < 2 * red_zone;
  if (in_red_zone) return Trap::c_stack_overflow;
  const bool is_null = guard != 0 && last + guard - (uint64_t{1} << 32) < guard + widest_access - 1;
  return is_null ? Trap::null_pointer : Trap::memory_out_of_bounds;
}

bool same_type(const FunctionType& a, const FunctionType& b) { return a == b; }

}  // namespace ferry::interpreter
