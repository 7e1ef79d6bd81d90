// Decodes a function's body, one instruction at a time.
#include "common/wasm/instruction_reader.hpp"

#include <algorithm>

#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

constexpr uint8_t misc_prefix = 0xfc;
constexpr uint8_t atomic_prefix = 0xfe;
constexpr auto no_opcode = static_cast<Opcode>(opcode_count);

constexpr size_t encoding_slot(uint8_t prefix, uint8_t code) {
  return (prefix == 0 ? 0 : prefix - misc_prefix + 1) * 256 + code;
}

constexpr auto opcode_by_encoding = [] {
  std::array<Opcode, encoding_slot(atomic_prefix, 255) + 1> table{};
  table.fill(no_opcode);
  for (size_t i = 0; i < opcode_count; ++i) {
    table[encoding_slot(opcode_table[i].prefix, opcode_table[i].code)] = static_cast<Opcode>(i);
  }
  return table;
}();

/// Catches a row that lacks the flag which its other columns call for.
constexpr bool flags_agree(const OpcodeInfo& row) {
  using enum OpcodeFlags;
  const Immediate immediate = row.immediate;
  const bool names_label = immediate == Immediate::label || immediate == Immediate::label_table;
  const bool names_callee = immediate == Immediate::type_and_table ||
                            (immediate == Immediate::function && row.result != ValueType::funcref);
  const bool has_block_type =
      immediate == Immediate::block_type || immediate == Immediate::block_type_and_catches;
  if (row.prefix == atomic_prefix) return row.has(atomic) && !row.has(loads | stores);
  return row.has(opens_block) == has_block_type &&
         row.has(loads | stores) == (row.access_size != 0) && (row.has(branches) || !names_label) &&
         (row.has(calls) || !names_callee) &&
         (row.has(no_fixed_type | uses_instance | stores) || row.result != ValueType::none);
}
static_assert(std::ranges::all_of(opcode_table, flags_agree));

/// Lets a block with one result have a span that outlives the reader.
constexpr ValueType single_results[] = {ValueType::i32,       ValueType::i64,   ValueType::f32,
                                        ValueType::f64,       ValueType::v128,  ValueType::funcref,
                                        ValueType::externref, ValueType::exnref};

}  // namespace

Opcode InstructionReader::read_opcode() {
  const uint32_t start = position();
  uint8_t prefix = 0;
  uint32_t code = input_.byte();
  if (code >= misc_prefix && code <= atomic_prefix) {
    prefix = static_cast<uint8_t>(code);
    code = input_.u32();
  }
  const Opcode opcode = code > 255
                            ? no_opcode
                            : opcode_by_encoding[encoding_slot(prefix, static_cast<uint8_t>(code))];
  if (opcode == no_opcode) refuse_opcode(start, prefix, code);
  return opcode;
}

BlockType InstructionReader::read_block_type() {
  if (static_cast<ValueType>(input_.peek()) == ValueType::none) {
    input_.byte();
    return {};
  }
  // A value type reads as a negative number of one byte.
  if ((input_.peek() & 0xc0) == 0x40) {
    return {{}, {std::ranges::find(single_results, input_.value_type()), 1}};
  }
  const uint32_t start = position();
  const int64_t index = input_.signed_number(33);
  if (static_cast<uint64_t>(index) >= module_->types.size())
    refuse(start, "unknown type {}", index);
  const FunctionType& type = module_->types[static_cast<size_t>(index)];
  return {type.parameters, type.results};
}

void InstructionReader::read_catches() {
  constexpr uint8_t with_reference = 1;
  constexpr uint8_t catches_all = 2;
  catches_.resize(input_.count("catch clauses"));
  for (Catch& clause : catches_) {
    if (input_.peek() > (with_reference | catches_all))
      refuse(position(), "malformed catch clause");
    const uint8_t kind = input_.byte();
    clause.tag = kind & catches_all ? std::nullopt : std::optional(input_.u32());
    clause.label = input_.u32();
    clause.with_reference = kind & with_reference;
  }
}

void InstructionReader::read_address(Instruction& instruction) {
  constexpr uint32_t names_a_memory = 64;
  const uint32_t start = position();
  const uint32_t alignment = input_.u32();
  if (alignment / names_a_memory == 1) refuse_proposal(start, proposals::multiple_memories);
  const OpcodeInfo& about = info(instruction.opcode);
  const auto natural = static_cast<uint32_t>(std::countr_zero(about.access_size));
  if (alignment > natural) refuse(start, "alignment must not be larger than natural");
  if (alignment < natural && about.has(OpcodeFlags::atomic)) {
    refuse(start, "atomic alignment must be natural");
  }
  instruction.alignment = static_cast<uint8_t>(alignment);
  instruction.offset = input_.u32();
}

void InstructionReader::read_memory_index() {
  if (input_.peek() != 0) refuse_proposal(position(), proposals::multiple_memories);
  input_.byte();
}

Instruction InstructionReader::next() {
  Instruction instruction;
  instruction.position = position();
  instruction.opcode = read_opcode();
  switch (info(instruction.opcode).immediate) {
    case Immediate::none:
      break;
    case Immediate::block_type:
      instruction.block = read_block_type();
      break;
    case Immediate::block_type_and_catches:
      instruction.block = read_block_type();
      read_catches();
      instruction.catches = catches_;
      break;
    case Immediate::ordering:
      if (input_.byte() != 0) refuse(position() - 1, "zero byte expected");
      break;
    case Immediate::label_table:
      targets_.resize(input_.count("branch targets"));
      for (uint32_t& target : targets_) target = input_.u32();
      instruction.targets = targets_;
      [[fallthrough]];
    case Immediate::label:
    case Immediate::function:
    case Immediate::tag:
    case Immediate::local:
    case Immediate::global:
    case Immediate::element:
    case Immediate::data:
      instruction.index = input_.u32();
      break;
    case Immediate::type_and_table:
    case Immediate::element_and_table:
      instruction.index = input_.u32();
      [[fallthrough]];
    case Immediate::table:
      instruction.table = input_.u32();
      break;
    case Immediate::two_tables:
      instruction.table = input_.u32();
      instruction.index = input_.u32();
      break;
    case Immediate::value_types:
      if (input_.u32() != 1) refuse(instruction.position, "invalid result arity of select");
      instruction.type = input_.value_type();
      break;
    case Immediate::reference_type:
      instruction.type = input_.reference_type();
      break;
    case Immediate::data_and_memory:
      instruction.index = input_.u32();
      read_memory_index();
      break;
    case Immediate::two_memories:
      read_memory_index();
      [[fallthrough]];
    case Immediate::memory:
      read_memory_index();
      break;
    case Immediate::address:
      read_address(instruction);
      break;
    case Immediate::address_and_lane:
      read_address(instruction);
      [[fallthrough]];
    case Immediate::lane_of_2:
    case Immediate::lane_of_4:
    case Immediate::lane_of_8:
    case Immediate::lane_of_16:
      instruction.lane = input_.byte();
      break;
    case Immediate::i32:
      instruction.constant.low = static_cast<uint32_t>(input_.signed_number(32));
      break;
    case Immediate::i64:
      instruction.constant.low = static_cast<uint64_t>(input_.signed_number(64));
      break;
    case Immediate::f32:
      instruction.constant.low = input_.fixed(4);
      break;
    case Immediate::f64:
      instruction.constant.low = input_.fixed(8);
      break;
    case Immediate::shuffle:
    case Immediate::v128:
      instruction.constant.low = input_.fixed(8);
      instruction.constant.high = input_.fixed(8);
      break;
  }
  return instruction;
}

Instruction InstructionReader::skip_to_end_of_block() {
  for (uint32_t open = 0;;) {
    const Instruction instruction = next();
    const OpcodeInfo& about = info(instruction.opcode);
    if (open == 0 && about.has(OpcodeFlags::ends_block)) return instruction;
    if (about.has(OpcodeFlags::opens_block)) ++open;
    if (instruction.opcode == Opcode::end) --open;
  }
}

}  // namespace ferry
