// A module as a list of sections, for tools that find one or write them again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "common/base/assert.hpp"
#include "common/wasm/byte_reader.hpp"
#include "common/wasm/byte_writer.hpp"

namespace ferry {

/// The magic number and the version.
inline constexpr size_t module_header_size = 8;

struct ModuleSection {
  enum Id : uint8_t { custom = 0, globals = 6, start = 8, code = 10, data = 11, data_count = 12 };

  uint8_t id;
  uint32_t position;  ///< Of its id.
  ByteReader content;
};

/// `module` must have been loaded before.
inline std::vector<ModuleSection> sections_of(std::span<const uint8_t> module) {
  std::vector<ModuleSection> sections;
  for (ByteReader input(module.subspan(module_header_size), module.data()); !input.at_end();) {
    const uint32_t position = input.position();
    const uint8_t id = input.byte();
    sections.push_back({id, position, input.part(input.u32())});
  }
  return sections;
}

/// The module must define a function.
inline ModuleSection code_section_of(std::span<const uint8_t> module) {
  const std::vector<ModuleSection> sections = sections_of(module);
  const auto found = std::ranges::find(sections, ModuleSection::code, &ModuleSection::id);
  FERRY_ASSERT(found != sections.end());
  return *found;
}

inline void append_section(std::vector<uint8_t>& output, uint8_t id,
                           std::span<const uint8_t> content) {
  output.push_back(id);
  append_sized(output, content);
}

}  // namespace ferry
