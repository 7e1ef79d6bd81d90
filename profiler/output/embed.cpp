// Rewrites a linked module: the profile and the null guard go in, and what only the profiler needed
// goes out.
#include <algorithm>

#include "common/base/file.hpp"
#include "common/wasm/null_guard.hpp"
#include "common/wasm/sections.hpp"
#include "profiler/profiler.hpp"
#include "profiler/program/facts.hpp"
#include "profiler/program/symbol_table.hpp"

namespace ferry {
namespace {

using Bytes = std::vector<uint8_t>;

/// Memory starts as zeroes and the linker's segments do not overlap, so a segment needs none at its
/// end. Empty segments stay, since names and instructions refer to segments by number.
Bytes without_trailing_zeroes(const Module& module, std::span<const uint8_t> section) {
  Bytes output;
  const uint8_t* copied = section.data();
  for (const DataSegment& segment : module.data) {
    if (segment.mode != SegmentMode::active) continue;
    std::span<const uint8_t> kept = segment.bytes;
    while (!kept.empty() && kept.back() == 0) kept = kept.first(kept.size() - 1);
    // The length follows the `end` of the offset, and all of its bytes but the last are continued.
    const uint8_t* length = segment.bytes.data() - 1;
    while (length[-1] >= 0x80) --length;
    append_bytes(output, {copied, length});
    append_sized(output, kept);
    copied = segment.bytes.data() + segment.bytes.size();
  }
  append_bytes(output, {copied, section.data() + section.size()});
  return output;
}

bool is_dropped(std::string_view name, bool keep_debug_sections) {
  return name == facts_section || name == profile_section || name == profiler::linking_section ||
         name.starts_with("reloc.") || (name.starts_with(".debug_") && !keep_debug_sections);
}

Bytes custom_section(std::string_view name, std::span<const uint8_t> payload) {
  Bytes content;
  append_sized(content, as_bytes(name));
  append_bytes(content, payload);
  return content;
}

Bytes profile_section_of(const Module& module) {
  const Profile profile = profile_module(module);
  std::string json = to_json(profile, module);
  if (json.size() > profile_limits::json_bytes) json = to_json(profile, module, Detail::candidates);
  return custom_section(profile_section, as_bytes(json));
}

}  // namespace

std::vector<uint8_t> embed_profile(std::vector<uint8_t> linked, bool keep_debug_sections) {
  const auto module = load_module(std::move(linked));
  Bytes output(module->bytes.begin(), module->bytes.begin() + module_header_size);
  for (auto [id, position, section] : sections_of(module->bytes)) {
    const std::span<const uint8_t> content = section.rest();
    if (id == ModuleSection::data && !module->imports_memory) {
      append_section(output, id, without_trailing_zeroes(*module, content));
    } else if (id != ModuleSection::custom || !is_dropped(section.name(), keep_debug_sections)) {
      append_section(output, id, content);
    }
  }
  if (const auto guard = choose_null_guard(*module)) {
    append_section(output, ModuleSection::custom, custom_section(null_guard_section, *guard));
  }
  append_section(output, ModuleSection::custom, profile_section_of(*module));
  return output;
}

}  // namespace ferry
