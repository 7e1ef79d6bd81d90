// Reads the linker's symbol table, as WebAssembly's tool conventions (Linking.md) define it.
#include "profiler/program/symbol_table.hpp"

#include "common/wasm/byte_reader.hpp"

namespace ferry::profiler {
namespace {

constexpr uint32_t linking_version = 2;
constexpr uint8_t symbol_table_id = 8;
constexpr uint8_t function_kind = 0;
constexpr uint8_t data_kind = 1;
constexpr uint8_t section_kind = 3;
constexpr uint32_t undefined_flag = 0x10;
constexpr uint32_t explicit_name_flag = 0x40;

void read_data_symbol(ByteReader& input, const Module& module, std::string_view name,
                      uint32_t number, SymbolTable& table) {
  const uint32_t segment_index = input.u32();
  const uint32_t offset = input.u32();
  const uint32_t size = input.u32();
  if (segment_index >= module.data.size() || size == 0) return;
  const DataSegment& segment = module.data[segment_index];
  if (segment.mode != SegmentMode::active) return;
  const uint64_t address = uint64_t{segment.offset.value.as<uint32_t>()} + offset;
  if (address + size > UINT32_MAX) return;
  table.data.push_back({name, static_cast<uint32_t>(address), size, number});
}

void read_symbol(ByteReader& input, const Module& module, uint32_t number, SymbolTable& table) {
  const uint8_t kind = input.byte();
  const uint32_t flags = input.u32();
  const bool defined = (flags & undefined_flag) == 0;
  if (kind == data_kind) {
    const std::string_view name = input.name();
    if (defined) read_data_symbol(input, module, name, number, table);
    return;
  }
  const uint32_t index = input.u32();
  if (kind == section_kind || (!defined && (flags & explicit_name_flag) == 0)) return;
  const std::string_view name = input.name();
  if (kind == function_kind && index < module.functions.size() &&
      !module.functions[index].imported()) {
    table.functions.push_back({name, index});
  }
}

}  // namespace

SymbolTable read_symbol_table(const Module& module) {
  SymbolTable table;
  const CustomSection* section = module.find_custom_section(linking_section);
  if (!section) return table;
  ByteReader input(section->content, module.bytes.data());
  if (input.u32() != linking_version) return table;
  while (!input.at_end()) {
    const uint8_t id = input.byte();
    ByteReader part = input.part(input.u32());
    if (id != symbol_table_id) continue;
    const uint32_t count = part.count("symbols");
    for (uint32_t number = 0; number < count; ++number) read_symbol(part, module, number, table);
  }
  return table;
}

}  // namespace ferry::profiler
