// Reads and computes the expressions that give globals and segments their values.
#include "common/wasm/constant_expression.hpp"

#include <vector>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/limits.hpp"
#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

struct Term {
  ConstantExpression expression;
  ValueType type;
};

/// Without `global`, the values of imported globals are left open.
Term term_of(const Module& module, const Instruction& instruction,
             const std::function<Value(uint32_t)>& global) {
  using Kind = ConstantExpression::Kind;
  const uint32_t index = instruction.index;
  if (const OpcodeInfo& about = info(instruction.opcode); about.has(OpcodeFlags::constant)) {
    return {{Kind::value, 0, instruction.constant}, about.result};
  }
  switch (instruction.opcode) {
    case Opcode::ref_null:
      return {{}, instruction.type};
    case Opcode::ref_func:
      if (index >= module.functions.size())
        refuse(instruction.position, "unknown function {}", index);
      return {{Kind::function, index, {}}, ValueType::funcref};
    case Opcode::global_get:
      if (index >= module.imported_globals)
        refuse(instruction.position, "unknown global {}", index);
      if (module.globals[index].is_mutable) break;
      if (global) return {{Kind::value, 0, global(index)}, module.globals[index].type};
      return {{Kind::global, index, {}}, module.globals[index].type};
    default:
      break;
  }
  refuse(instruction.position, "constant expression required");
}

std::optional<uint64_t> arithmetic(Opcode opcode, uint64_t left, uint64_t right) {
  if (opcode == Opcode::i32_add || opcode == Opcode::i64_add) return left + right;
  if (opcode == Opcode::i32_sub || opcode == Opcode::i64_sub) return left - right;
  if (opcode == Opcode::i32_mul || opcode == Opcode::i64_mul) return left * right;
  return std::nullopt;
}

/// What is on the stack at the `end`.
std::vector<Term> read_terms(const Module& module, InstructionReader& reader,
                             const std::function<Value(uint32_t)>& global) {
  using Kind = ConstantExpression::Kind;
  const uint32_t start = reader.position();
  std::vector<Term> stack;
  for (Instruction next = reader.next(); next.opcode != Opcode::end; next = reader.next()) {
    if (!arithmetic(next.opcode, 0, 0)) {
      if (stack.size() == module_limits::operand_stack) {
        refuse_over_limit(next.position, "operands on the stack", module_limits::operand_stack);
      }
      stack.push_back(term_of(module, next, global));
      continue;
    }
    const ValueType type = info(next.opcode).result;
    if (stack.size() < 2 || stack.end()[-2].type != type || stack.back().type != type) {
      refuse(next.position, "type mismatch: {} needs two {}", mnemonic(next.opcode),
             to_string(type));
    }
    const ConstantExpression right = stack.back().expression;
    stack.pop_back();
    ConstantExpression& left = stack.back().expression;
    if (left.kind == Kind::value && right.kind == Kind::value) {
      const uint64_t bits = *arithmetic(next.opcode, left.value.low, right.value.low);
      left.value.low = type == ValueType::i32 ? static_cast<uint32_t>(bits) : bits;
    } else {
      left = {Kind::computed, start, {}};
    }
  }
  return stack;
}

}  // namespace

ConstantExpression read_constant_expression(const Module& module, ByteReader& input,
                                            ValueType type) {
  const uint32_t start = input.position();
  InstructionReader reader(module, input.rest());
  const std::vector<Term> terms = read_terms(module, reader, nullptr);
  if (terms.size() != 1 || terms[0].type != type) {
    refuse(start, "type mismatch: the constant must be one {}", to_string(type));
  }
  input.bytes(reader.position() - start);
  return terms[0].expression;
}

Value compute(const Module& module, const ConstantExpression& expression,
              const std::function<Value(uint32_t)>& global) {
  InstructionReader reader(module, std::span(module.bytes).subspan(expression.index));
  return read_terms(module, reader, global)[0].expression.value;
}

}  // namespace ferry
