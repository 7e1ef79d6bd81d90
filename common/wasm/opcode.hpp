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
  block_type,         ///< block
  label,              ///< index: the depth
  label_table,        ///< targets, and the default in index
  function,           ///< index
  type_and_table,     ///< index: the type; table
  value_types,        ///< type
  reference_type,     ///< type
  local,              ///< index
  global,             ///< index
  table,              ///< table
  two_tables,         ///< table: the destination; index: the source
  element,            ///< index
  element_and_table,  ///< index: the segment; table
  data,               ///< index
  data_and_memory,    ///< index: the segment
  memory,
  two_memories,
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

struct OpcodeInfo {
  const char* text;
  uint8_t prefix;
  uint8_t code;
  Immediate immediate;
  ValueType result;
  std::array<ValueType, 3> operands;  ///< In the order pushed, then `none`.
  uint8_t access_size;

  constexpr size_t operand_count() const {
    size_t count = 0;
    while (count < operands.size() && operands[count] != ValueType::none) ++count;
    return count;
  }
  constexpr bool is_load() const { return access_size != 0 && result != ValueType::none; }
  constexpr bool is_store() const { return access_size != 0 && result == ValueType::none; }
  constexpr bool is_simd() const { return prefix == 0xfd; }
};

inline constexpr OpcodeInfo opcode_table[] = {
#define FERRY_OPCODE(identifier, prefix, code, text, immediate, result, a, b, c, access) \
  {text,                                                                                 \
   prefix,                                                                               \
   code,                                                                                 \
   Immediate::immediate,                                                                 \
   ValueType::result,                                                                    \
   {ValueType::a, ValueType::b, ValueType::c},                                           \
   access},
#include "common/wasm/opcodes.def"
};

inline constexpr size_t opcode_count = std::size(opcode_table);

constexpr const OpcodeInfo& info(Opcode opcode) {
  return opcode_table[static_cast<size_t>(opcode)];
}

/// Whether `operands` and `result` give the opcode's whole type, whatever its context.
constexpr bool has_fixed_type(Opcode opcode) { return opcode >= Opcode::ref_func; }

}  // namespace ferry
