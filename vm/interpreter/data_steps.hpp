// The step that fetches its operands, applies an operator and delivers the result.
#pragma once

#include <tuple>

#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/operators.hpp"
#include "vm/interpreter/shape.hpp"
#include "vm/interpreter/vector_operators.hpp"
#include "vm/runtime/memory.hpp"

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

constexpr size_t encoded_size(Place place, Datum datum) {
  switch (place) {
    case Place::constant:
      return size_of(
          static_cast<ValueType>(static_cast<int>(ValueType::i32) - static_cast<int>(datum)));
    case Place::at_slot:
      return 3 * sizeof(uint32_t);
    case Place::at_accumulator:
      return 2 * sizeof(uint32_t);
    case Place::global:
    case Place::pointer:
      return sizeof(void*);
    case Place::none:
    case Place::accumulator:
    case Place::stack_pointer:
      return 0;
    default:
      return sizeof(uint32_t);
  }
}

/// Where the result's encoding begins in a step.
constexpr size_t result_offset(Shape shape) {
  size_t offset = sizeof(Handler);
  for (size_t i = 0; i < max_operands; ++i)
    offset += encoded_size(shape.operand(i), data_of(shape)[i]);
  return offset;
}

constexpr size_t result_size(Place place) {
  return encoded_size(place == Place::accumulator ? Place::both : place, Datum::i32);
}

FERRY_INLINE void* slot_at(Registers& registers, uint32_t offset) {
  return __builtin_assume_aligned(registers.frame + offset, sizeof(uint64_t));
}

FERRY_INLINE void* thread_global_at(Registers& registers, uint32_t offset) {
  return reinterpret_cast<std::byte*>(registers.state->globals) + offset;
}

/// The address of the access's last byte from Memory::origin, which may be past 4 GiB. `first` is
/// the first number of its encoding, which the cursor has passed.
template <Place place>
FERRY_INLINE uint64_t take_address(Registers& registers, Cursor& cursor, uint32_t first) {
  if constexpr (place == Place::at_constant) return first;
  const uint32_t base = place == Place::at_slot
                            ? read<uint32_t>(slot_at(registers, first)) + cursor.take<uint32_t>()
                            : registers.i32 + first;
  return uint64_t{base} + cursor.take<uint32_t>();
}

/// False on a miss.
template <Place place, typename T>
FERRY_INLINE bool fetch(Registers& registers, Cursor& cursor, T& value) {
  if constexpr (is_memory(place)) {
    const uint64_t last = take_address<place>(registers, cursor, cursor.take<uint32_t>());
    if (last >= registers.memory_size) [[unlikely]] {
      registers.state->miss.last = last;
      return false;
    }
    value = read<T>(registers.memory + last - (sizeof(T) - 1));
  } else if constexpr (place == Place::slot) {
    value = read<T>(slot_at(registers, cursor.take<uint32_t>()));
  } else if constexpr (place == Place::accumulator) {
    value = accumulator_of<T>(registers);
  } else if constexpr (place == Place::constant) {
    value = cursor.take<T>();
  } else if constexpr (place == Place::global) {
    value = read<T>(cursor.take<const void*>());
  } else if constexpr (place == Place::thread_global) {
    value = read<T>(thread_global_at(registers, cursor.take<uint32_t>()));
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
  const uint8_t bits = before_last == 0 ? 0xff : static_cast<uint8_t>(last);
  // As a signed byte, clang tests it without widening the gate first.
  if (__builtin_expect(static_cast<int8_t>(static_cast<uint8_t>(gate) & bits) == 0, 0)) {
    if (gate == Memory::Gate::closed ||
        (last % Memory::block_size < before_last && gate != Memory::Gate::open)) {
      registers.state->miss.last = last;
      registers.state->miss.store_size = sizeof(T);
      return false;
    }
  }
  write(registers.memory + last - before_last, value);
  return true;
}

template <Place place, typename T>
FERRY_INLINE Flow deliver(Registers& registers, Cursor& cursor, uint32_t target, T value) {
  if constexpr (place != Place::global && place != Place::stack_pointer) cursor.skip(sizeof target);
  if constexpr (is_memory(place)) {
    if (!store(registers, take_address<place>(registers, cursor, target), value)) return Flow::miss;
  } else if constexpr (is_branch(place)) {
    if ((value != 0) == (place == Place::branch_if))
      return jump_by(registers, static_cast<int32_t>(target));
  } else if constexpr (place == Place::global) {
    write(cursor.take<void*>(), value);
  } else if constexpr (place == Place::thread_global) {
    write(thread_global_at(registers, target), value);
  } else if constexpr (place == Place::stack_pointer) {
    // Below address zero the pointer wraps to past the end of memory.
    ThreadState& state = *registers.state;
    if (value < state.stack_low || value > state.memory_end) [[unlikely]] {
      state.miss.last = value;
      state.miss.moves_stack = true;
      return Flow::miss;
    }
    state.stack_pointer = value;
  } else {
    if constexpr (place != Place::accumulator) write(slot_at(registers, target), value);
    if constexpr (place != Place::slot) accumulator_of<T>(registers) = value;
  }
  registers.pc = cursor.position();
  return Flow::next;
}

/// `target` is the first number in the result's encoding.
template <Shape shape>
FERRY_INLINE Flow data_step(Registers& registers, uint32_t target) {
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
  return deliver<shape.result()>(registers, cursor, target,
                                 static_cast<TypeOf<data[3]>>(Meaning::apply(a, b, c)));
}

}  // namespace ferry::interpreter
