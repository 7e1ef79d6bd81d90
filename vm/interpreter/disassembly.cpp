// Prints a routine's steps, for tests and for tuning.
#include <fmt/core.h>

#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {
namespace {

std::string address(std::string base, const Operand& operand) {
  if (const auto addend = static_cast<int32_t>(operand.bits)) base += fmt::format("{:+}", addend);
  return fmt::format("[{}..{}]", base, operand.bits >> 32);
}

std::string text_of(const Operand& operand, const Routine& routine) {
  const std::string slot = fmt::format("s{}", operand.slot / slot_size(ValueType::i32));
  switch (operand.place) {
    case Place::none:
      return {};
    case Place::slot:
    case Place::both:
      return slot;
    case Place::accumulator:
      return "acc";
    case Place::constant:
      if (operand.type == ValueType::i32) return std::to_string(static_cast<int32_t>(operand.bits));
      if (operand.type == ValueType::i64) return std::to_string(static_cast<int64_t>(operand.bits));
      return "constant";
    case Place::at_slot:
      return address(slot, operand);
    case Place::at_accumulator:
      return address("acc", operand);
    case Place::at_constant:
      return address("0", operand);
    case Place::global:
    case Place::thread_global:
      return "global";
    case Place::stack_pointer:
      return "sp";
    case Place::pointer:
      return "pointer";
    case Place::branch_if:
      return fmt::format("@{}", routine.labels[operand.bits]);
    case Place::branch_unless:
      return fmt::format("else @{}", routine.labels[operand.bits]);
  }
  return {};
}

}  // namespace

std::string disassemble(const Routine& routine) {
  std::string text;
  size_t row_end = 0;
  for (size_t i = 0; i < routine.steps.size(); ++i) {
    const Step& step = routine.steps[i];
    if (i == row_end) {
      text += fmt::format("{}: ", i);
      row_end = i + step.fused;
    }
    text += step.opcode == copy ? "copy" : mnemonic(step.opcode);
    for (const Operand& operand : step.operands) {
      if (operand.place != Place::none) text += " " + text_of(operand, routine);
    }
    if (step.result.place != Place::none) text += " -> " + text_of(step.result, routine);
    text += i + 1 == row_end ? "\n" : "; ";
  }
  return text;
}

}  // namespace ferry::interpreter
