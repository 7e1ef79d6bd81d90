// Reads the segments' addresses from the linker's start function, and writes the sections again.
#include "compiler/driver/link_active_data.hpp"

#include <algorithm>
#include <array>

#include "common/wasm/byte_reader.hpp"
#include "common/wasm/instruction_reader.hpp"

namespace ferry::cc {
namespace {

enum SectionId : uint8_t { globals_id = 6, start_id = 8, data_id = 11, data_count_id = 12 };

struct Encoder {
  void add(std::span<const uint8_t> more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

  void add_number(size_t value) {
    for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<uint8_t>(value | 0x80));
    bytes.push_back(static_cast<uint8_t>(value));
  }

  void add_sized(std::span<const uint8_t> content) {
    add_number(content.size());
    add(content);
  }

  /// The expression `i32.const address`.
  void add_address(uint32_t address) {
    bytes.push_back(0x41);
    auto value = static_cast<int32_t>(address);
    for (; value < -0x40 || value >= 0x40; value >>= 7) {
      bytes.push_back(static_cast<uint8_t>(value | 0x80));
    }
    bytes.insert(bytes.end(), {static_cast<uint8_t>(value & 0x7f), 0x0b});
  }

  std::vector<uint8_t> bytes;
};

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
Encoder with_tls_base(const Module& module, const StartFunction& start, ByteReader input) {
  Encoder output;
  const uint32_t count = input.u32();
  output.add_number(count);
  for (uint32_t index = 0; index < count; ++index) {
    output.add(input.bytes(2));
    InstructionReader expression(module, input.rest());
    while (expression.next().opcode != Opcode::end) continue;
    const auto initial = input.bytes(expression.position() - input.position());
    if (start.tls_segment && module.imported_globals + index == start.tls_global) {
      output.add_address(start.addresses[*start.tls_segment]);
    } else {
      output.add(initial);
    }
  }
  return output;
}

/// With `keeps_tls`, the thread-local segment stays passive, and an active copy comes last.
Encoder active_segments(const Module& module, const StartFunction& start, bool keeps_tls) {
  Encoder output;
  const auto add = [&](size_t index, bool is_passive) {
    output.add_number(is_passive ? 1 : 0);
    if (!is_passive) output.add_address(start.addresses[index]);
    output.add_sized(module.data[index].bytes);
  };
  output.add_number(module.data.size() + keeps_tls);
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

  constexpr size_t header_size = 8;
  ByteReader input(bytes, bytes.data());
  Encoder output;
  output.add(input.bytes(header_size));
  while (!input.at_end()) {
    const uint8_t id = input.byte();
    const ByteReader section = input.part(input.u32());
    Encoder content;
    if (id == start_id) continue;
    if (id == globals_id) {
      const auto original = std::span(linked.bytes).subspan(section.position());
      content = with_tls_base(linked, start, {original, linked.bytes.data()});
    } else if (id == data_count_id) {
      content.add_number(linked.data.size() + keeps_tls);
    } else if (id == data_id) {
      content = active_segments(linked, start, keeps_tls);
    } else {
      content.add(section.rest());
    }
    output.bytes.push_back(id);
    output.add_sized(content.bytes);
  }
  return std::move(output.bytes);
}

}  // namespace ferry::cc
