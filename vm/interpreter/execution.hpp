// Starts threaded code, and the ways out of it: to the compiler, the host and the bulk operators.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/wasm/opcode.hpp"
#include "vm/runtime/function_instance.hpp"
#include "vm/runtime/table.hpp"
#include "vm/runtime/thread_state.hpp"

namespace ferry::interpreter {

/// Runs from `pc` until a trap, an exception that nothing catches, or a return to `exit_point`.
Trap execute(ThreadState& state, const std::byte* pc, std::byte* frame);
const std::byte* exit_point();

// What FunctionInstance::entry holds in place of a body.

/// Compiles the callee and goes on in it.
const std::byte* compiling_entry();
/// Leaves the call to Thread::detour.
const std::byte* detour_entry();
/// The same, unless the call passes the callee's gate.
const std::byte* intercepted_entry();
/// Leaves the call to Thread::detour, which is not to intercept it.
const std::byte* native_entry();
/// Where a tail call goes whose callee has one of these entries, or belongs to another instance.
const std::byte* tail_call_entry();

/// The trap of an access that lies outside the memory or in its null guard. `last` is the address
/// of its last byte from Memory::origin.
Trap trap_of_access(uint64_t last, const ThreadState& state);

/// `index` and `table` are the instruction's. The result replaces the first operand.
Trap run_bulk(Thread& thread, Opcode opcode, uint32_t index, uint32_t table, std::byte* operands);
/// The same for an atomic opcode, with its instruction's `offset`.
Trap run_atomic(Thread& thread, Opcode opcode, uint32_t offset, std::byte* operands);

/// These give Trap::exception, unless the exception cannot be made.
Trap run_throw(Thread& thread, const std::byte* pc, uint32_t tag, const std::byte* operands);
Trap run_throw_ref(Thread& thread, const std::byte* operands);
/// Looks for a clause that catches the thread's exception, from where execution has stopped down to
/// the latest `exit_point`. If there is one, the state is left ready to go on there.
bool unwind(ThreadState& state);

/// Kept out of line, since only a call into another module compares more than addresses.
bool same_type(const FunctionType& a, const FunctionType& b);

inline Trap find_callee(const Table& table, uint32_t element, const FunctionType& type,
                        FunctionInstance*& callee) {
  if (element >= table.size()) return Trap::undefined_element;
  callee = reinterpret_cast<FunctionInstance*>(static_cast<uintptr_t>(table.data()[element]));
  if (callee == nullptr) return Trap::uninitialized_element;
  if (callee->type == &type) [[likely]] {
    return Trap::none;
  }
  return same_type(*callee->type, type) ? Trap::none : Trap::indirect_call_type_mismatch;
}

}  // namespace ferry::interpreter
