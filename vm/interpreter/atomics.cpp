// The atomic instructions. All are sequentially consistent.
#include <atomic>

#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/execution.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::interpreter {
namespace {

/// Gives the old value. Only `compare_exchange` has a `second` operand.
template <typename T>
uint64_t perform_atomic(AtomicOperation operation, const uint8_t* address, uint64_t first,
                        uint64_t second) {
  const std::atomic_ref cell(*reinterpret_cast<T*>(const_cast<uint8_t*>(address)));
  auto value = static_cast<T>(first);
  switch (operation) {
    case AtomicOperation::load:
      return cell.load();
    case AtomicOperation::add:
      return cell.fetch_add(value);
    case AtomicOperation::sub:
      return cell.fetch_sub(value);
    case AtomicOperation::and_:
      return cell.fetch_and(value);
    case AtomicOperation::or_:
      return cell.fetch_or(value);
    case AtomicOperation::xor_:
      return cell.fetch_xor(value);
    case AtomicOperation::compare_exchange:
      cell.compare_exchange_strong(value, static_cast<T>(second));
      return value;
    default:  // A store is an exchange whose result is dropped.
      return cell.exchange(value);
  }
}

}  // namespace

Trap run_atomic(Thread& thread, Opcode opcode, uint32_t offset, std::byte* operands) {
  const AtomicOperation operation = atomic_operation(opcode);
  if (operation == AtomicOperation::fence) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return Trap::none;
  }
  const uint32_t size = info(opcode).access_size;
  const uint64_t address = uint64_t{read<uint32_t>(operands)} + offset;
  // The high half of an i32's slot holds anything, and so do the slots past the last operand.
  const auto first = read<uint64_t>(operands + sizeof(uint64_t));
  const auto second = read<uint64_t>(operands + 2 * sizeof(uint64_t));
  if (operation == AtomicOperation::notify || operation == AtomicOperation::wait) {
    const auto low = static_cast<uint32_t>(first);
    uint32_t result = 0;
    const Trap trap = operation == AtomicOperation::notify
                          ? thread.atomic_notify(address, low, result)
                          : thread.atomic_wait(address, size, size == sizeof low ? low : first,
                                               static_cast<int64_t>(second), result);
    write(operands, result);
    return trap;
  }

  if ((address & (size - 1)) != 0) return Trap::unaligned_atomic;
  Memory& memory = thread.memory();
  const uint8_t* const cell = operation == AtomicOperation::load ? memory.readable(address, size)
                                                                 : memory.writable(address, size);
  if (cell == nullptr) return memory.trap_for(address, size);
  const auto perform = size == 4   ? perform_atomic<uint32_t>
                       : size == 8 ? perform_atomic<uint64_t>
                       : size == 1 ? perform_atomic<uint8_t>
                                   : perform_atomic<uint16_t>;
  write(operands, perform(operation, cell, first, second));
  return Trap::none;
}

}  // namespace ferry::interpreter
