// Finds the instructions that name `errno` by their relocations, and writes a call over each. The
// format is that of WebAssembly's tool conventions (Linking.md), which pads numbers to five bytes.
#include "compiler/driver/thread_errno.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/wasm/byte_reader.hpp"
#include "profiler/program/symbol_table.hpp"

namespace ferry::cc {
namespace {

constexpr size_t header_size = 8;
constexpr size_t padded_size = 5;

enum Encoding : uint8_t { nop = 0x01, call = 0x10, load = 0x28, store = 0x36, constant = 0x41 };

/// The relocations of addresses in code, which are those with an addend.
enum Relocation : uint8_t { in_offset = 3, in_constant = 4, from_base = 11, from_tls_base = 21 };

/// Where the content of the section with that number starts.
size_t section_start(const Module& module, uint32_t number) {
  ByteReader input(module.bytes, module.bytes.data());
  input.bytes(header_size);
  for (;; --number) {
    input.byte();
    const ByteReader content = input.part(input.u32());
    if (number == 0) return content.position();
  }
}

template <typename Symbol>
const Symbol& named(const std::vector<Symbol>& symbols, std::string_view name) {
  const auto found = std::ranges::find(symbols, name, &Symbol::name);
  if (found == symbols.end()) fail("the linker left out the symbol {}", name);
  return *found;
}

void write_call(std::span<uint8_t> instruction, uint32_t function) {
  std::ranges::fill(instruction, nop);
  instruction[0] = call;
  for (size_t i = 1; i <= padded_size; ++i, function >>= 7) {
    instruction[i] = (function & 0x7f) | (i < padded_size ? 0x80 : 0);
  }
}

}  // namespace

std::vector<uint8_t> with_errno_for_each_thread(const Module& linked) {
  const profiler::SymbolTable symbols = profiler::read_symbol_table(linked);
  const uint32_t shared = named(symbols.data, "errno").number;
  const CustomSection* relocations = linked.find_custom_section("reloc.CODE");
  if (relocations == nullptr) fail("the linker left out the relocations");

  std::vector<uint8_t> bytes = linked.bytes;
  ByteReader input(relocations->content, linked.bytes.data());
  const size_t code = section_start(linked, input.u32());
  for (uint32_t left = input.count("relocations"); left > 0; --left) {
    const uint8_t type = input.byte();
    const size_t number = code + input.u32();
    const uint32_t symbol = input.u32();
    if (type != in_offset && type != in_constant && type != from_base && type != from_tls_base) {
      continue;
    }
    if (input.signed_number(32) != 0 || symbol != shared) continue;
    // An access has its alignment between its opcode and its offset.
    const size_t lead = type == in_offset ? 2 : 1;
    const std::span instruction = std::span(bytes).subspan(number - lead, lead + padded_size);
    const char* helper = type == in_constant && instruction[0] == constant ? "__ferry_errno_address"
                         : type == in_offset && instruction[0] == load     ? "__ferry_errno_load"
                         : type == in_offset && instruction[0] == store    ? "__ferry_errno_store"
                                                                           : nullptr;
    if (helper != nullptr) write_call(instruction, named(symbols.functions, helper).index);
  }
  return bytes;
}

}  // namespace ferry::cc
