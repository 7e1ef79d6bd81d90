// For each wrong type by which a function is called, wasm-ld makes a stub that traps. This gives
// each stub a body that calls the function. The relocations' format is that of WebAssembly's tool
// conventions (Linking.md).
#include "compiler/driver/prototypes.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "common/base/error.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/sections.hpp"
#include "compiler/driver/link.hpp"
#include "profiler/program/symbol_table.hpp"

namespace ferry::cc {
namespace {

using Code = std::vector<uint8_t>;

constexpr std::string_view stub_prefix = "signature_mismatch:";

enum Operator : uint8_t {
  end_body = 0x0b,
  call_function = 0x10,
  drop_value = 0x1a,
  get_local = 0x20,
  i32_constant = 0x41,
  i64_constant = 0x42,
  f32_constant = 0x43,
  f64_constant = 0x44,
  wrap_i64 = 0xa7,
};

/// False for a type that C has only as an extension.
bool put_zero(Code& code, ValueType type) {
  using enum ValueType;
  if (type == i32 || type == i64) {
    code.insert(code.end(), {type == i32 ? i32_constant : i64_constant, 0});
  } else if (type == f32 || type == f64) {
    code.push_back(type == f32 ? f32_constant : f64_constant);
    code.resize(code.size() + (type == f32 ? sizeof(float) : sizeof(double)));
  } else {
    return false;
  }
  return true;
}

/// The body of a function of type `declared` that calls `target`, of type `defined`. Nothing if a
/// value would change its type.
std::optional<Code> adapter(const FunctionType& declared, const FunctionType& defined,
                            uint32_t target) {
  Code code{0};  // It has no locals.
  for (uint32_t index = 0; index < defined.parameters.size(); ++index) {
    if (index >= declared.parameters.size()) {
      if (!put_zero(code, defined.parameters[index])) return std::nullopt;
      continue;
    }
    if (declared.parameters[index] != defined.parameters[index]) return std::nullopt;
    code.push_back(get_local);
    append_number(code, index);
  }
  code.push_back(call_function);
  append_number(code, target);

  const std::vector integer{ValueType::i32};
  // A configure script declares whatever function it looks for as `char f()`.
  const bool is_probe = declared.parameters.empty() && declared.results == integer;
  if (declared.results == integer && defined.results == std::vector{ValueType::i64}) {
    code.push_back(wrap_i64);
  } else if (declared.results != defined.results) {
    if (!declared.results.empty() && !defined.results.empty() && !is_probe) return std::nullopt;
    code.insert(code.end(), defined.results.size(), drop_value);
    for (const ValueType type : declared.results) {
      if (!put_zero(code, type)) return std::nullopt;
    }
  }
  code.push_back(end_body);
  return code;
}

/// The name of the function that each stub stands for, by the stub's index.
std::map<uint32_t, std::string> find_stubs(const Module& module) {
  std::map<uint32_t, std::string> stubs;
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const std::string_view name = module.functions[index].name;
    if (name.starts_with(stub_prefix)) stubs.emplace(index, name.substr(stub_prefix.size()));
  }
  return stubs;
}

Code adapter_for(const Module& module, const profiler::SymbolTable& symbols, uint32_t stub,
                 const std::string& name) {
  const auto is_target = [&](const auto& symbol) { return symbol.name == name; };
  const auto target = std::ranges::find_if(symbols.functions, is_target);
  // A static function may have the same name.
  if (std::ranges::count_if(symbols.functions, is_target) == 1) {
    if (auto code = adapter(module.type_of(stub), module.type_of(target->index), target->index)) {
      return *code;
    }
  }
  fail("'{}' is called with other types than it is defined with; correct its declaration", name);
}

/// DWARF counts addresses from the start of the code. The linker puts its stubs before the code of
/// every object, so all addresses move by the same distance.
void move_debug_addresses(const Module& module, Code& bytes, uint32_t distance) {
  enum Relocation : uint8_t { memory_address = 5, function_offset = 8, section_offset = 9 };
  constexpr uint32_t lowest_mark_of_dropped_code = UINT32_MAX - 1;
  constexpr std::string_view prefix = "reloc.";
  for (const CustomSection& relocations : module.custom_sections) {
    if (!relocations.name.starts_with("reloc..debug_")) continue;
    const CustomSection* section =
        module.find_custom_section(relocations.name.substr(prefix.size()));
    if (section == nullptr) continue;
    const std::span content(&bytes[section->content.data() - module.bytes.data()],
                            section->content.size());
    ByteReader input(relocations.content, module.bytes.data());
    input.u32();
    for (uint32_t left = input.count("relocations"); left > 0; --left) {
      const uint8_t type = input.byte();
      const size_t offset = input.u32();
      input.u32();
      if (type == memory_address || type == function_offset || type == section_offset) {
        input.signed_number(32);
      }
      uint32_t address = 0;
      if (type != function_offset || offset + sizeof address > content.size()) continue;
      std::memcpy(&address, &content[offset], sizeof address);
      if (address < lowest_mark_of_dropped_code) address += distance;
      std::memcpy(&content[offset], &address, sizeof address);
    }
  }
}

Code with_adapters(const Module& module, const std::map<uint32_t, std::string>& stubs) {
  auto [id, position, old] = code_section_of(module.bytes);
  const size_t old_size = old.rest().size();
  const auto old_end = static_cast<uint32_t>(old.position() + old_size);

  const profiler::SymbolTable symbols = profiler::read_symbol_table(module);
  Code code;
  append_number(code, old.u32());
  for (uint32_t index = module.imported_functions(); index <= stubs.rbegin()->first; ++index) {
    const std::span body = old.bytes(old.u32());
    const auto stub = stubs.find(index);
    if (stub == stubs.end()) {
      append_sized(code, body);
    } else {
      append_sized(code, adapter_for(module, symbols, index, stub->second));
    }
  }
  code.insert(code.end(), old.rest().begin(), old.rest().end());

  Code moved = module.bytes;
  move_debug_addresses(module, moved, static_cast<uint32_t>(code.size() - old_size));
  Code bytes(moved.begin(), moved.begin() + position);
  append_section(bytes, id, code);
  bytes.insert(bytes.end(), moved.begin() + old_end, moved.end());
  return bytes;
}

}  // namespace

std::vector<uint8_t> link_with_adapters(Arguments inputs, const std::filesystem::path& scratch) {
  while (true) {
    const auto module = load_module(link(inputs, scratch));
    const auto stubs = find_stubs(*module);
    if (stubs.empty()) return module->bytes;
    // The linker drops a function that only its stub stands for, and keeping it may show more.
    const size_t known = inputs.size();
    for (const auto& [index, name] : stubs) {
      const std::string flag = "--export-if-defined=" + name;
      if (std::ranges::count(inputs, flag) == 0) inputs.insert(inputs.end(), {"-Xlinker", flag});
    }
    if (inputs.size() == known) return with_adapters(*module, stubs);
  }
}

}  // namespace ferry::cc
