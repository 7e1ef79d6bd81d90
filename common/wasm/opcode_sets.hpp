// Sets of opcodes to switch over, so that a new opcode cannot be passed over in silence.
//
// Each set is an enumeration made from the table's flags. A member keeps its opcode's name and
// number, and every other name stands for `other`. A switch without a `default` must therefore
// name each member, and stops compiling when the table gains one. The case for `other` may go only
// by the table's columns and flags.
#pragma once

#include <cstdint>

#include "common/wasm/opcode.hpp"

namespace ferry {

constexpr uint16_t number_if(Opcode opcode, OpcodeFlags wanted) {
  return info(opcode).has(wanted) ? static_cast<uint16_t>(opcode) : uint16_t{opcode_count};
}

/// Calls, for code that looks for callees.
enum class CallOpcode : uint16_t {
#define FERRY_OPCODE(name, ...) name = number_if(Opcode::name, OpcodeFlags::calls),
#include "common/wasm/opcodes.def"
  other = opcode_count
};
constexpr CallOpcode as_call(Opcode opcode) {
  return static_cast<CallOpcode>(number_if(opcode, OpcodeFlags::calls));
}

/// Control flow and calls, for code that follows paths.
enum class ControlOpcode : uint16_t {
#define FERRY_OPCODE(name, ...) name = number_if(Opcode::name, OpcodeFlags::control),
#include "common/wasm/opcodes.def"
  other = opcode_count
};
constexpr ControlOpcode as_control(Opcode opcode) {
  return static_cast<ControlOpcode>(number_if(opcode, OpcodeFlags::control));
}

/// The opcodes without a fixed type, for code that keeps an operand stack.
enum class ContextualOpcode : uint16_t {
#define FERRY_OPCODE(name, ...) name = number_if(Opcode::name, OpcodeFlags::no_fixed_type),
#include "common/wasm/opcodes.def"
  other = opcode_count
};
constexpr ContextualOpcode as_contextual(Opcode opcode) {
  return static_cast<ContextualOpcode>(number_if(opcode, OpcodeFlags::no_fixed_type));
}

/// What needs more than its operands, a load or a store, for code that performs or models it.
enum class EffectOpcode : uint16_t {
#define FERRY_OPCODE(name, ...) \
  name = number_if(Opcode::name, OpcodeFlags::calls | OpcodeFlags::uses_instance),
#include "common/wasm/opcodes.def"
  other = opcode_count,
  atomic  ///< Stands for all that have that flag.
};
constexpr EffectOpcode as_effect(Opcode opcode) {
  if (info(opcode).has(OpcodeFlags::atomic)) return EffectOpcode::atomic;
  return static_cast<EffectOpcode>(number_if(opcode, OpcodeFlags::effect));
}

}  // namespace ferry
