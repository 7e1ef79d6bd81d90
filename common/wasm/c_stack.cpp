// Finds the stack that compilers for C-like languages keep in linear memory.
#include "common/wasm/c_stack.hpp"

#include <algorithm>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/null_guard.hpp"
#include "common/wasm/static_data.hpp"

namespace ferry {
namespace {

constexpr uint32_t frame_alignment = 16;

std::optional<uint32_t> initial_address(const Module& module, uint32_t index) {
  const Global& global = module.globals[index];
  if (global.type != ValueType::i32 || !global.initial_value()) return std::nullopt;
  return global.initial_value()->as<uint32_t>();
}

std::optional<uint32_t> exported_address(const Module& module, std::string_view name) {
  const auto index = module.find_export(name, ExternalKind::global);
  return index ? initial_address(module, *index) : std::nullopt;
}

/// The global from which the function subtracts a frame before it does anything else.
std::optional<uint32_t> global_in_prologue(const Module& module, uint32_t function) {
  InstructionReader reader(module, function);
  const auto next = [&] {
    // Unoptimised code passes every value through a local.
    Instruction instruction;
    do {
      instruction = reader.next();
    } while (info(instruction.opcode).immediate == Immediate::local);
    return instruction;
  };
  const Instruction pointer = next();
  if (pointer.opcode != Opcode::global_get) return std::nullopt;
  const Instruction size = next();
  if (size.opcode != Opcode::i32_const || size.constant.low % frame_alignment != 0 ||
      next().opcode != Opcode::i32_sub) {
    return std::nullopt;
  }
  const Opcode use = reader.next().opcode;
  if (use != Opcode::local_tee && use != Opcode::local_set) return std::nullopt;
  return pointer.index;
}

std::optional<uint32_t> find_stack_pointer(const Module& module) {
  constexpr std::string_view name = "__stack_pointer";
  for (uint32_t index = 0; index < module.globals.size(); ++index) {
    if (module.globals[index].name == name) return index;
  }
  if (const auto index = module.find_export(name, ExternalKind::global)) return index;
  // LLVM's linker makes the stack pointer the first global.
  if (module.globals.empty() || !module.globals[0].name.empty()) return std::nullopt;
  for (uint32_t index = module.imported_functions(); index < module.functions.size(); ++index) {
    if (global_in_prologue(module, index) == 0U) return 0;
  }
  return std::nullopt;
}

}  // namespace

std::optional<CStack> find_c_stack(const Module& module) {
  if (!module.memory) return std::nullopt;
  const auto pointer = find_stack_pointer(module);
  if (!pointer || !module.globals[*pointer].is_mutable) return std::nullopt;
  const uint32_t top = initial_address(module, *pointer).value_or(0);
  if (top == 0 || top > uint64_t{module.memory->min} * page_size) return std::nullopt;

  const std::optional<std::vector<DataRange>> data = find_static_data(module);
  if (!data) return std::nullopt;

  CStack stack{.pointer_global = *pointer, .top = top};
  bool data_above = false;
  for (const auto& [start, end] : *data) {
    if (start >= top) {
      data_above = true;
    } else if (end > top) {
      return std::nullopt;
    } else {
      stack.low = std::max(stack.low, static_cast<uint32_t>(end));
    }
  }
  stack.exact = data_above && stack.low == 0;
  if (const auto low = exported_address(module, "__stack_low");
      low && *low >= stack.low && *low <= top) {
    stack.low = *low;
    stack.exact = true;
  }
  stack.low = std::clamp(null_guard_of(module), stack.low, top);
  return stack;
}

}  // namespace ferry
