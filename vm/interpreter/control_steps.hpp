// The steps that branch, call, return and throw, and `step`, which is that of any shape.
#pragma once

#include "vm/interpreter/data_steps.hpp"
#include "vm/interpreter/execution.hpp"

namespace ferry::interpreter {

/// Ends a call step, whose last field is where the callee's frame begins.
FERRY_INLINE Flow enter(Registers& registers, Cursor& cursor, FunctionInstance* callee,
                        const std::byte* entry) {
  ThreadState& state = *registers.state;
  std::byte* const frame = registers.frame + cursor.take<uint32_t>();
  Caller* const caller = state.callers_top;
  if (caller >= state.callers_limit || frame >= state.frame_limit) [[unlikely]] {
    return stop(registers, Trap::call_stack_exhausted);
  }
  if (is_interrupted(registers)) [[unlikely]] {
    return Flow::interrupted;
  }
  *caller = {cursor.position(), registers.frame};
  state.callers_top = caller + 1;
  state.callee = callee;
  registers.frame = frame;
  registers.pc = entry;
  return Flow::jump;
}

FERRY_INLINE Flow call_step(Registers& registers) {
  Cursor cursor(registers);
  auto* const callee = cursor.take<FunctionInstance*>();
  return enter(registers, cursor, callee, callee->entry.load(std::memory_order_acquire));
}

/// Ends a tail call's step. The arguments are at the start of the frame, which the callee takes
/// over.
FERRY_INLINE Flow replace_call(Registers& registers, FunctionInstance* callee) {
  if (is_interrupted(registers)) [[unlikely]] {
    return Flow::interrupted;
  }
  registers.state->callee = callee;
  const std::byte* const entry = callee->entry.load(std::memory_order_acquire);
  const bool direct = entry == callee->body.load(std::memory_order_relaxed) &&
                      callee->instance == registers.state->instance;
  registers.pc = direct ? entry : tail_call_entry();
  return Flow::jump;
}

template <Place place, bool is_tail_call>
FERRY_INLINE Flow call_indirect_step(Registers& registers) {
  Cursor cursor(registers);
  uint32_t element = 0;
  fetch<place>(registers, cursor, element);
  const auto* const table = cursor.take<const Table*>();
  const auto* const type = cursor.take<const FunctionType*>();
  FunctionInstance* callee = nullptr;
  if (const Trap trap = find_callee(*table, element, *type, callee); trap != Trap::none)
      [[unlikely]] {
    return stop(registers, trap);
  }
  if constexpr (is_tail_call) return replace_call(registers, callee);
  return enter(registers, cursor, callee,
               callee->instance == registers.state->instance
                   ? callee->entry.load(std::memory_order_acquire)
                   : detour_entry());
}

FERRY_INLINE Flow return_step(Registers& registers) {
  const Caller* const caller = --registers.state->callers_top;
  registers.pc = caller->pc;
  registers.frame = caller->frame;
  return Flow::jump;
}

/// The index and the number of cases are followed by a distance for each, and the default's.
template <Place place>
FERRY_INLINE Flow br_table_step(Registers& registers) {
  Cursor cursor(registers);
  uint32_t index = 0;
  fetch<place>(registers, cursor, index);
  index = std::min(index, cursor.take<uint32_t>());
  return jump_by(registers, read<int32_t>(cursor.position() + index * sizeof(int32_t)));
}

FERRY_INLINE Flow bulk_step(Registers& registers, Opcode opcode) {
  Cursor cursor(registers);
  const auto index = cursor.take<uint32_t>();
  const auto table = cursor.take<uint32_t>();
  std::byte* const operands = registers.frame + cursor.take<uint32_t>();
  Thread& thread = *registers.state->thread;
  const Trap trap = opcode == any_atomic
                        ? run_atomic(thread, static_cast<Opcode>(table), index, operands)
                        : run_bulk(thread, opcode, index, table, operands);
  if (trap != Trap::none) return stop(registers, trap);
  registers.pc = cursor.position();
  return Flow::next;
}

/// Stops, and leaves it to `execute` to go on at a catch clause.
FERRY_INLINE Flow throw_step(Registers& registers, Opcode opcode) {
  Cursor cursor(registers);
  const auto tag = cursor.take<uint32_t>();
  const std::byte* const operands = registers.frame + cursor.take<uint32_t>();
  registers.state->frame = registers.frame;
  Thread& thread = *registers.state->thread;
  return stop(registers, opcode == Opcode::throw_ ? run_throw(thread, registers.pc, tag, operands)
                                                  : run_throw_ref(thread, operands));
}

template <Shape shape>
FERRY_INLINE Flow step(Registers& registers, uint32_t target) {
  constexpr Opcode opcode = shape.opcode();
  if constexpr (opcode == Opcode::unreachable) {
    return stop(registers, Trap::unreachable);
  } else if constexpr (opcode == Opcode::br) {
    return jump_by(registers, static_cast<int32_t>(target));
  } else if constexpr (opcode == Opcode::br_table) {
    return br_table_step<shape.operand(0)>(registers);
  } else if constexpr (opcode == Opcode::return_) {
    return return_step(registers);
  } else if constexpr (opcode == Opcode::call) {
    return call_step(registers);
  } else if constexpr (opcode == Opcode::return_call) {
    return replace_call(registers, Cursor(registers).take<FunctionInstance*>());
  } else if constexpr (opcode == Opcode::call_indirect || opcode == Opcode::return_call_indirect) {
    return call_indirect_step < shape.operand(0),
           opcode == Opcode::return_call_indirect > (registers);
  } else if constexpr (info(opcode).has(OpcodeFlags::throws)) {
    return throw_step(registers, opcode);
  } else if constexpr (is_bulk(opcode)) {
    return bulk_step(registers, opcode);
  } else {
    return data_step<shape>(registers, target);
  }
}

/// Reads the step's target, and moves `pc` to the step that follows.
template <Shape shape>
FERRY_INLINE uint32_t take_target(const std::byte*& pc) {
  constexpr size_t offset = result_offset(shape);
  constexpr size_t size = result_size(shape.result());
  pc += offset + size;
  return size == 0 ? 0 : read<uint32_t>(__builtin_assume_aligned(pc - size, alignof(uint32_t)));
}

/// All targets are read before anything is written. On a processor that holds each load until the
/// addresses of earlier stores are known, the steps would otherwise wait for one another.
template <Shape... shapes>
FERRY_INLINE Flow row(Registers& registers) {
  const std::byte* ahead = registers.pc;
  const uint32_t targets[] = {take_target<shapes>(ahead)...};
  const uint32_t* target = targets;
  Flow flow = Flow::next;
  static_cast<void>((((flow = step<shapes>(registers, *target++)) == Flow::next) && ...));
  return flow;
}

}  // namespace ferry::interpreter
