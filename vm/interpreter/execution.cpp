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
  const uint32_t guard = memory.null_guard();
  const uint64_t last = miss.last + guard;
  if (last < memory.size()) {
    if (miss.store_size != 0) memory.writable(last + 1 - miss.store_size, miss.store_size);
    return Trap::none;
  }
  // An address below the origin has wrapped to the end of the address space. So has the red zone
  // of a full stack that comes first in memory.
  const bool in_red_zone = state.instance->c_stack() && state.stack_pointer < guard + red_zone &&
                           static_cast<uint32_t>(miss.last + red_zone) < 2 * red_zone;
  if (in_red_zone) return Trap::c_stack_overflow;
  const bool is_null = guard != 0 && last - (uint64_t{1} << 32) < guard + widest_access - 1;
  return is_null ? Trap::null_pointer : Trap::memory_out_of_bounds;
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

template <Trap trap>
FERRY_INLINE Flow stop_step(Registers& registers) {
  return stop(registers, trap);
}

FERRY_INLINE Flow compiling_step(Registers& registers) {
  registers.pc = registers.state->thread->body_of(*registers.state->callee);
  return registers.pc != nullptr ? Flow::jump : stop(registers, Trap::host_error);
}

FERRY_INLINE Flow detour_step(Registers& registers) {
  ThreadState& state = *registers.state;
  const Trap trap = state.thread->detour(*state.callee, registers.frame);
  if (trap != Trap::none) return stop(registers, trap);
  // The memory may have shrunk, and the call may have been into another instance.
  look_at_memory(state, registers.memory, registers.memory_size);
  return return_step(registers);
}

/// The limits must be in the order of their parameters.
FERRY_INLINE bool in_box(const CallGate& gate, const FunctionType& type, const std::byte* frame) {
  const std::byte* slot = frame;
  uint32_t passed = 0;
  for (const CallGate::Limit& limit : gate.box()) {
#pragma GCC unroll 1
    for (; passed < limit.parameter; ++passed) slot += slot_size(type.parameters[passed]);
    const int64_t value = type.parameters[limit.parameter] == ValueType::i32 ? read<int32_t>(slot)
                                                                             : read<int64_t>(slot);
    if (value < limit.low || value > limit.high) return false;
  }
  return true;
}

FERRY_INLINE bool passes_gate(const FunctionInstance& callee, const std::byte* frame) {
  CallGate* const gate = callee.gate.load(std::memory_order_acquire);
  if (gate == nullptr || gate->shut.load(std::memory_order_relaxed) ||
      !in_box(*gate, *callee.type, frame)) {
    return false;
  }
  ++gate->passed;
  return true;
}

FERRY_INLINE Flow gate_step(Registers& registers) {
  const ThreadState& state = *registers.state;
  if (!state.intercepts || (state.uses_call_gates && passes_gate(*state.callee, registers.frame))) {
    const std::byte* const body = state.callee->body.load(std::memory_order_acquire);
    registers.pc = body != nullptr ? body : compiling_entry();
  } else {
    registers.pc += sizeof(Handler);
  }
  return Flow::jump;
}

/// Interceptors nest on the native stack, so deep recursion goes on without them.
FERRY_INLINE Flow depth_step(Registers& registers) {
  registers.pc = registers.state->thread->may_intercept() ? detour_entry() : compiling_entry();
  return Flow::jump;
}

constexpr Handler exit_code[] = {handler<stop_step<Trap::none>>};
constexpr Handler compiling_code[] = {handler<compiling_step>};
constexpr Handler detour_code[] = {handler<detour_step>};
constexpr Handler intercepted_code[] = {handler<gate_step>, handler<depth_step>};

const std::byte* start_of(const Handler* code) { return reinterpret_cast<const std::byte*>(code); }

}  // namespace

FERRY_CONVENTION bool recover(FERRY_PARAMETERS) {
  FERRY_TAIL_CALL handler<recovery_step>(FERRY_ARGUMENTS);
}

FERRY_CONVENTION bool interrupt(FERRY_PARAMETERS) {
  FERRY_TAIL_CALL handler<stop_step<Trap::interrupted>>(FERRY_ARGUMENTS);
}

Trap execute(ThreadState& thread_state, const std::byte* start, std::byte* first_frame) {
  ThreadState* const state = &thread_state;
  const auto& pc = state->pc = start;
  const auto& frame = state->frame = first_frame;
  auto& memory = state->memory;
  auto& memory_size = state->memory_size;
  look_at_memory(*state, memory, memory_size);
  [[maybe_unused]] const auto& [i32, i64, f32, f64] =
      std::tie(state->i32, state->i64, state->f32, state->f64);
  while (handler_at(pc)(FERRY_ARGUMENTS)) {
  }
  return state->trap;
}

const std::byte* exit_point() { return start_of(exit_code); }
const std::byte* compiling_entry() { return start_of(compiling_code); }
const std::byte* detour_entry() { return start_of(detour_code); }
const std::byte* intercepted_entry() { return start_of(intercepted_code); }

bool same_type(const FunctionType& a, const FunctionType& b) { return a == b; }

}  // namespace ferry::interpreter
