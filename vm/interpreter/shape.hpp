// The shape of a step: what it computes, and where its operands and its result are.
//
// Compiled code is a row of steps. Each is its handler's address, then its operands, then its
// result, each encoded as its Place says:
//
//     | handler | first | second | third | result |
#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "common/wasm/opcode.hpp"

namespace ferry::interpreter {

/// The comments give the encoding, in which a number takes four bytes.
enum class Place : uint8_t {
  none,
  slot,            ///< The byte offset of a local or temporary in the frame.
  accumulator,     ///< Nothing, but as `both` for a result. Each type of number has one.
  both,            ///< As `slot`: a result that goes there and to the accumulator.
  constant,        ///< The value, in the size of its type.
  at_slot,         ///< Slot, addend, reach: memory that ends at wrap(slot + addend) + reach.
  at_accumulator,  ///< Addend, reach.
  at_constant,     ///< Reach.
  global,          ///< The address of its value.
  stack_pointer,   ///< Nothing.
  pointer,         ///< The address of a function, table or type.
  branch_if,  ///< The distance from this step to the one that follows if the result is not zero.
  branch_unless,  ///< The same, if it is zero.
  thread_global,  ///< The byte offset of its value in ThreadState::globals.
};

constexpr bool is_memory(Place place) {
  return place == Place::at_slot || place == Place::at_accumulator || place == Place::at_constant;
}
constexpr bool is_branch(Place place) {
  return place == Place::branch_if || place == Place::branch_unless;
}

/// Stands for every copy of a value: of locals, globals, constants, arguments and results.
inline constexpr Opcode copy = Opcode::local_get;

/// Stands for every atomic opcode. The real one is the step's second operand.
inline constexpr Opcode any_atomic = Opcode::atomic_fence;

/// The interpreter holds an exnref as a v128, and any other reference as an i64.
constexpr ValueType held_as(ValueType type) {
  return type == ValueType::exnref ? ValueType::v128 : is_reference(type) ? ValueType::i64 : type;
}
/// The room that a value takes in a frame.
constexpr uint32_t slot_size(ValueType type) {
  return type == ValueType::v128 || type == ValueType::exnref ? 16 : 8;
}
constexpr uint32_t size_of(ValueType type) {
  return type == ValueType::i32 || type == ValueType::f32 ? 4 : slot_size(type);
}
/// Numbers i32, i64, f32, f64 and v128 from 0 to 4.
constexpr uint32_t type_number(ValueType type) {
  return static_cast<uint32_t>(ValueType::i32) - static_cast<uint32_t>(type);
}

inline constexpr size_t max_operands = 3;
using Places = std::array<Place, max_operands>;

/// Packed in a word, which is both a template argument and the key of its handler.
struct Shape {
  uint32_t bits = 0;

  constexpr Shape() = default;
  /// `type` tells apart the kinds of `copy` and of `select`. Other opcodes imply theirs.
  constexpr Shape(Opcode opcode, Places operands, Place result, ValueType type = ValueType::i32)
      : bits(static_cast<uint32_t>(opcode) << 20 | type_number(type) << 16 |
             static_cast<uint32_t>(operands[0]) << 12 | static_cast<uint32_t>(operands[1]) << 8 |
             static_cast<uint32_t>(operands[2]) << 4 | static_cast<uint32_t>(result)) {}

  constexpr Opcode opcode() const { return static_cast<Opcode>(bits >> 20); }
  constexpr ValueType type() const {
    return static_cast<ValueType>(static_cast<uint32_t>(ValueType::i32) - (bits >> 16 & 15));
  }
  constexpr Place operand(size_t index) const {
    return static_cast<Place>(bits >> (12 - 4 * index) & 15);
  }
  constexpr Place result() const { return static_cast<Place>(bits & 15); }
  constexpr Shape with_result(Place result) const {
    return {opcode(), {operand(0), operand(1), operand(2)}, result, type()};
  }

  constexpr auto operator<=>(const Shape&) const = default;
};

/// Whether the opcode works on whole tables or ranges of memory, or is atomic. Such a step finds
/// its operands side by side in the frame. Only a `global.set` that clears a frame of the C stack
/// keeps that opcode.
constexpr bool is_bulk(Opcode opcode) {
  return info(opcode).has(OpcodeFlags::uses_instance | OpcodeFlags::atomic) &&
         opcode != Opcode::global_get;
}

constexpr bool is_comparison(Opcode opcode) { return info(opcode).has(OpcodeFlags::compares); }

/// Whether it loads a whole value, which an operator could as well read from memory itself.
constexpr bool is_plain_load(Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  return about.is_load() && about.access_size == size_of(about.result);
}

}  // namespace ferry::interpreter
