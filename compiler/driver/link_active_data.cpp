// Reads the segments' addresses from the linker's start function, and writes the sections again.
#include "compiler/driver/link_active_data.hpp"

#include <algorithm>
#include <array>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/sections.hpp"

namespace ferry::cc {
namespace {

using Bytes = std::vector<uint8_t>;

/// The expression `i32.const address`.
void append_address(Bytes& output, uint32_t address) {
  output.push_back(0x41);
  auto value = static_cast<int32_t>(address);
  for (; value < -0x40 || value >= 0x40; value >>= 7) {
    output.push_back(static_cast<uint8_t>(value | 0x80));
  }
  output.insert(output.end(), {static_cast<uint8_t>(value & 0x7f), 0x0b});
}

struct StartFunction {
  std::vector<uint32_t> addresses;  ///< Of each segment.
  std::optional<uint32_t> tls_segment;
  uint32_t tls_global = 0;
};

/// The function copies or clears each segment in turn, with three constants as operands.
StartFunction read_start_function(const Module& module) {
  StartFunction found;
  std::array<uint32_t, 3> constants{};
  for (InstructionReader reader(module, *module.start); !reader.at_end();) {
    const Instruction instruction = reader.next();
    if (instruction.opcode == Opcode::i32_const) {
      constants = {constants[1], constants[2], instruction.constant.as<uint32_t>()};
    } else if (instruction.opcode == Opcode::global_set) {
      found.tls_segment = found.addresses.size();
      found.tls_global = instruction.index;
    } else if (instruction.opcode == Opcode::memory_init ||
               instruction.opcode == Opcode::memory_fill) {
      found.addresses.push_back(constants[0]);
    }
  }
  if (found.addresses.size() != module.data.size()) fail("the linker's start function is unknown");
  return found;
}

/// The main thread's variables are at the segment's own address.
Bytes with_tls_base(const Module& module, const StartFunction& start, ByteReader input) {
  Bytes output;
  const uint32_t count = input.u32();
  append_number(output, count);
  for (uint32_t index = 0; index < count; ++index) {
    append_bytes(output, input.bytes(2));
    InstructionReader expression(module, input.rest());
    while (expression.next().opcode != Opcode::end) continue;
    const auto initial = input.bytes(expression.position() - input.position());
    if (start.tls_segment && module.imported_globals + index == start.tls_global) {
      append_address(output, start.addresses[*start.tls_segment]);
    } else {
      append_bytes(output, initial);
    }
  }
  return output;
}

/// With `keeps_tls`, the thread-local segment stays passive, and an active copy comes last.
Bytes active_segments(const Module& module, const StartFunction& start, bool keeps_tls) {
  Bytes output;
  const auto add = [&](size_t index, bool is_passive) {
    append_number(output, is_passive ? 1 : 0);
    if (!is_passive) append_address(output, start.addresses[index]);
    append_sized(output, module.data[index].bytes);
  };
  append_number(output, module.data.size() + keeps_tls);
  for (size_t index = 0; index < module.data.size(); ++index) {
    add(index, keeps_tls && index == start.tls_segment);
  }
  if (keeps_tls) add(*start.tls_segment, false);
  return output;
}

}  // namespace

std::vector<uint8_t> with_active_data(const Module& linked) {
  if (!linked.start || linked.imports_memory) return linked.bytes;
  const StartFunction start = read_start_function(linked);
  const bool keeps_tls =
      start.tls_segment && std::ranges::count(linked.functions, "__wasm_init_tls", &Function::name);

  std::vector<uint8_t> bytes = linked.bytes;
  const auto body = linked.functions[*linked.start].body;
  constexpr uint8_t nop = 0x01;
  std::fill_n(bytes.begin() + (body.data() - linked.bytes.data()), body.size() - 1, nop);

  Bytes output(bytes.begin(), bytes.begin() + module_header_size);
  for (const auto& [id, position, section] : sections_of(bytes)) {
    Bytes content;
    if (id == ModuleSection::start) continue;
    if (id == ModuleSection::globals) {
      const auto original = std::span(linked.bytes).subspan(section.position());
      content = with_tls_base(linked, start, {original, linked.bytes.data()});
    } else if (id == ModuleSection::data_count) {
      append_number(content, linked.data.size() + keeps_tls);
    } else if (id == ModuleSection::data) {
      content = active_segments(linked, start, keeps_tls);
    } else {
      append_bytes(content, section.rest());
    }
    append_section(output, id, content);
  }
  return output;
}

}  // namespace ferry::cc
