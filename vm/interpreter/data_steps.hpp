// The step that fetches its operands, applies an operator and delivers the result.
#pragma once

#include <tuple>

#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/memory.hpp"
#include "vm/interpreter/operators.hpp"
#include "vm/interpreter/shape.hpp"
#include "vm/interpreter/vector_operators.hpp"

namespace ferry::interpreter {

/// What a step reads or writes. The first five are in the order of `type_number`.
enum class Datum : uint8_t { i32, i64, f32, f64, v128, byte, half };

template <Datum datum>
using TypeOf =
    std::tuple_element_t<static_cast<size_t>(datum),
                         std::tuple<uint32_t, uint64_t, float, double, Vector, uint8_t, uint16_t>>;

constexpr Datum datum_of(ValueType type, uint32_t access_size = 0) {
  if (type == ValueType::none) return Datum::i32;
  if (access_size == 0 || access_size == size_of(type)) return Datum(type_number(type));
  return std::array{Datum::byte, Datum::half, Datum::i32,
                    Datum::i64}[std::countr_zero(access_size)];
}

/// The operands' data, then the result's.
constexpr std::array<Datum, max_operands + 1> data_of(Shape shape) {
  const Datum own = datum_of(shape.type());
  if (!has_fixed_type(shape.opcode())) return {own, own, Datum::i32, own};
  const OpcodeInfo& about = info(shape.opcode());
  const auto [first, second, third] = about.operands;
  if (about.is_store()) {
    return {datum_of(second), Datum::i32, Datum::i32, datum_of(second, about.access_size)};
  }
  return {about.is_load() ? datum_of(about.result, about.access_size) : datum_of(first),
          datum_of(second), about.immediate == Immediate::shuffle ? Datum::v128 : datum_of(third),
          datum_of(about.result)};
}

template <typename T>
FERRY_INLINE T& accumulator_of(Registers& registers) {
  if constexpr (std::is_same_v<T, uint32_t>) return registers.i32;
  if constexpr (std::is_same_v<T, uint64_t>) return registers.i64;
  if constexpr (std::is_same_v<T, float>) return registers.f32;
  if constexpr (std::is_same_v<T, double>) return registers.f64;
}

FERRY_INLINE void* take_slot(Registers& registers, Cursor& cursor) {
  return __builtin_assume_aligned(registers.frame + cursor.take<uint32_t>(), sizeof(uint64_t));
}

/// The address of the access's last byte, which may be past 4 GiB.
template <Place place>
FERRY_INLINE uint64_t take_address(Registers& registers, Cursor& cursor) {
  uint32_t base = 0;
  if constexpr (place == Place::at_slot) base = read<uint32_t>(take_slot(registers, cursor));
  if constexpr (place == Place::at_accumulator) base = registers.i32;
  if constexpr (place != Place::at_constant) base += cursor.take<uint32_t>();
  return uint64_t{base} + cursor.take<uint32_t>();
}

/// False on a miss.
template <Place place, typename T>
FERRY_INLINE bool fetch(Registers& registers, Cursor& cursor, T& value) {
  if constexpr (is_memory(place)) {
    const uint64_t last = take_address<place>(registers, cursor);
    if (last >= registers.memory_size) [[unlikely]] {
      registers.state->miss.last = last;
      return false;
    }
    value = read<T>(registers.memory + last - (sizeof(T) - 1));
  } else if constexpr (place == Place::slot) {
    value = read<T>(take_slot(registers, cursor));
  } else if constexpr (place == Place::accumulator) {
    value = accumulator_of<T>(registers);
  } else if constexpr (place == Place::constant) {
    value = cursor.take<T>();
  } else if constexpr (place == Place::global) {
    value = read<T>(cursor.take<const void*>());
  } else if constexpr (place == Place::stack_pointer) {
    value = registers.state->stack_pointer;
  }
  return true;
}

/// Checks the bounds and passes the write barrier, both by one gate. False on a miss.
template <typename T>
FERRY_INLINE bool store(Registers& registers, uint64_t last, T value) {
  constexpr size_t before_last = sizeof(T) - 1;
  const auto gate = Memory::gate(registers.memory, last / Memory::block_size);
  if (__builtin_expect(before_last == 0 ? gate == Memory::Gate::closed : gate != Memory::Gate::open,
                       0)) {
    if (gate == Memory::Gate::closed || last % Memory::block_size < before_last) {
      registers.state->miss.last = last;
      registers.state->miss.store_size = sizeof(T);
      return false;
    }
  }
  write(registers.memory + last - before_last, value);
  return true;
}

template <Place place, typename T>
FERRY_INLINE Flow deliver(Registers& registers, Cursor& cursor, T value) {
  if constexpr (is_memory(place)) {
    if (!store(registers, take_address<place>(registers, cursor), value)) return Flow::miss;
  } else if constexpr (is_branch(place)) {
    const auto distance = cursor.take<int32_t>();
    if ((value != 0) == (place == Place::branch_if)) return jump_by(registers, distance);
  } else if constexpr (place == Place::global) {
    write(cursor.take<void*>(), value);
  } else if constexpr (place == Place::stack_pointer) {
    // Below address zero the pointer wraps to past the end of memory.
    ThreadState& state = *registers.state;
    if (value < state.stack_low || value > registers.memory_size) [[unlikely]] {
      state.miss.last = value;
      state.miss.moves_stack = true;
      return Flow::miss;
    }
    state.stack_pointer = value;
  } else {
    [[maybe_unused]] void* const slot = take_slot(registers, cursor);
    if constexpr (place != Place::accumulator) write(slot, value);
    if constexpr (place != Place::slot) accumulator_of<T>(registers) = value;
  }
  registers.pc = cursor.position();
  return Flow::next;
}

template <Shape shape>
FERRY_INLINE Flow data_step(Registers& registers) {
  using Meaning = Operator<shape.opcode()>;
  constexpr auto data = data_of(shape);
  Cursor cursor(registers);
  TypeOf<data[0]> a{};
  TypeOf<data[1]> b{};
  TypeOf<data[2]> c{};
  if (!fetch<shape.operand(0)>(registers, cursor, a) ||
      !fetch<shape.operand(1)>(registers, cursor, b) ||
      !fetch<shape.operand(2)>(registers, cursor, c)) {
    return Flow::miss;
  }
  if constexpr (requires { Meaning::check(a, b, c); }) {
    if (const Trap trap = Meaning::check(a, b, c); trap != Trap::none) [[unlikely]] {
      return stop(registers, trap);
    }
  }
  return deliver<shape.result()>(registers, cursor,
                                 static_cast<TypeOf<data[3]>>(Meaning::apply(a, b, c)));
}

}  // namespace ferry::interpreter
