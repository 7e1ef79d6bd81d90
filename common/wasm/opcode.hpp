// Opcodes and what opcodes.def says of each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "common/wasm/types.hpp"

namespace ferry {

/// Numbered densely, in the order of opcodes.def, and not by encoding.
enum class Opcode : uint16_t {
#define FERRY_OPCODE(identifier, ...) identifier,
#include "common/wasm/opcodes.def"
};

/// What follows an opcode, and which fields of Instruction hold it.
enum class Immediate : uint8_t {
  none,
  block_type,              ///< block
  block_type_and_catches,  ///< block, catches
  tag,                     ///< index
  label,                   ///< index: the depth
  label_table,             ///< targets, and the default in index
  function,                ///< index
  type_and_table,          ///< index: the type; table
  value_types,             ///< type
  reference_type,          ///< type
  local,                   ///< index
  global,                  ///< index
  table,                   ///< table
  two_tables,              ///< table: the destination; index: the source
  element,                 ///< index
  element_and_table,       ///< index: the segment; table
  data,                    ///< index
  data_and_memory,         ///< index: the segment
  memory,
  two_memories,
  ordering,          ///< A zero, for sequential consistency.
  address,           ///< offset, alignment
  address_and_lane,  ///< offset, alignment, lane
  lane_of_2,         ///< lane, as for the next three
  lane_of_4,
  lane_of_8,
  lane_of_16,
  shuffle,  ///< constant: one lane in each byte, the first in the lowest
  i32,      ///< constant, as for the next four
  i64,
  f32,
  f64,
  v128,
};

/// What an opcode does. Code that treats several opcodes alike asks for a flag, and keeps no list.
enum class OpcodeFlags : uint32_t {
  none = 0,
  opens_block = 1 << 0,     ///< A later `end` matches it.
  ends_block = 1 << 1,      ///< It ends a block, or one arm of it.
  branches = 1 << 2,        ///< It may jump within the function.
  ends_flow = 1 << 3,       ///< The rest of its block cannot be reached.
  calls = 1 << 4,           ///< It runs another function, which may do anything.
  contextual = 1 << 5,      ///< Its type is not in the table. Control flow and calls imply this.
  uses_instance = 1 << 6,   ///< It uses a global, a table, a segment, or memory as a whole.
  changes_tables = 1 << 7,  ///< An indirect call may find another callee after it.
  writes_range = 1 << 8,    ///< It writes memory from its first operand on, for its third in bytes.
  loads = 1 << 9,           ///< It reads `access_size` bytes at its first operand and its offset.
  stores = 1 << 10,         ///< It writes such bytes.
  may_trap = 1 << 11,
  constant = 1 << 12,  ///< It pushes its immediate.
  compares = 1 << 13,  ///< It tests one scalar or two, and gives zero or one.
  commutes = 1 << 14,  ///< Its two operands may be swapped.
  divides = 1 << 15,   ///< It is a division, a remainder or a square root, all of which are slow.
  throws = 1 << 16,    ///< It throws an exception itself.
  /// It orders memory between threads. It is an effect, and has neither `loads` nor `stores`, so
  /// that nothing moves or drops it as it might a plain access.
  atomic = 1 << 17,

  control = opens_block | ends_block | branches | ends_flow | calls,
  no_fixed_type = control | contextual,
  effect = calls | uses_instance | atomic,
};

constexpr OpcodeFlags operator|(OpcodeFlags left, OpcodeFlags right) {
  return static_cast<OpcodeFlags>(static_cast<uint32_t>(left) | static_cast<uint32_t>(right));
}

struct OpcodeInfo {
  uint8_t prefix;
  uint8_t code;
  Immediate immediate;
  ValueType result;
  std::array<ValueType, 3> operands;  ///< In the order pushed, then `none`.
  uint8_t access_size;
  OpcodeFlags flags;

  constexpr size_t operand_count() const {
    size_t count = 0;
    while (count < operands.size() && operands[count] != ValueType::none) ++count;
    return count;
  }
  /// Whether it has any of `wanted`.
  constexpr bool has(OpcodeFlags wanted) const {
    return (static_cast<uint32_t>(flags) & static_cast<uint32_t>(wanted)) != 0;
  }
  constexpr bool is_load() const { return has(OpcodeFlags::loads); }
  constexpr bool is_store() const { return has(OpcodeFlags::stores); }
  constexpr bool is_simd() const { return prefix == 0xfd; }
};

/// A scope in which the rows can name their flags briefly.
namespace opcode_rows {
using enum OpcodeFlags;
inline constexpr OpcodeInfo opcode_table[] = {
#define FERRY_OPCODE(identifier, prefix, code, text, immediate, result, a, b, c, access, flags) \
  {prefix,                                                                                      \
   code,                                                                                        \
   Immediate::immediate,                                                                        \
   ValueType::result,                                                                           \
   {ValueType::a, ValueType::b, ValueType::c},                                                  \
   access,                                                                                      \
   flags},
#include "common/wasm/opcodes.def"
};
}  // namespace opcode_rows
using opcode_rows::opcode_table;

inline constexpr size_t opcode_count = std::size(opcode_table);

constexpr const OpcodeInfo& info(Opcode opcode) {
  return opcode_table[static_cast<size_t>(opcode)];
}

/// What an atomic opcode does with the `access_size` bytes at its first operand and its offset.
/// From `add` on, it gives their old value, zero-extended.
enum class AtomicOperation : uint8_t {
  notify,
  wait,
  fence,
  load,
  store,
  add,
  sub,
  and_,
  or_,
  xor_,
  exchange,
  compare_exchange,
};

constexpr AtomicOperation atomic_operation(Opcode opcode) {
  if (opcode == Opcode::memory_atomic_notify) return AtomicOperation::notify;
  if (opcode == Opcode::atomic_fence) return AtomicOperation::fence;
  if (opcode < Opcode::i32_atomic_load) return AtomicOperation::wait;
  // Each of the others comes in the same seven types and widths.
  const int row = static_cast<int>(opcode) - static_cast<int>(Opcode::i32_atomic_load);
  return static_cast<AtomicOperation>(static_cast<int>(AtomicOperation::load) + row / 7);
}

/// Apart from the table, whose rows would be padded for a pointer.
inline constexpr const char* mnemonics[] = {
#define FERRY_OPCODE(identifier, prefix, code, text, ...) text,
#include "common/wasm/opcodes.def"
};

/// Its name in the text format, such as `i32.add`.
constexpr const char* mnemonic(Opcode opcode) { return mnemonics[static_cast<size_t>(opcode)]; }

/// Whether `operands` and `result` give the opcode's whole type, whatever its context.
constexpr bool has_fixed_type(Opcode opcode) {
  return !info(opcode).has(OpcodeFlags::no_fixed_type);
}

}  // namespace ferry
