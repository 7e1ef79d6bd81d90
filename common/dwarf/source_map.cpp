// Finds the files, lines and inlined functions of a module's instructions, from its DWARF.
#include "common/dwarf/source_map.hpp"

#include <algorithm>

#include "common/dwarf/line_table.hpp"
#include "common/wasm/refusal.hpp"
#include "common/wasm/sections.hpp"

namespace ferry::dwarf {
namespace {

constexpr uint64_t inlined_subroutine = 0x1d;
constexpr size_t most_inlined_calls = 64;
constexpr int most_origins = 8;

}  // namespace

uint32_t start_of_code(const Module& module) {
  return code_section_of(module.bytes).content.position();
}

std::vector<SourceFrame> SourceMap::frames_at(uint32_t offset) try {
  if (offset == 0 || sections_.info.empty()) return {{}};
  if (!code_start_) read_units();
  const uint32_t address = offset - code_start_.value_or(0);
  for (const Unit& unit : units_) {
    if (unit.root().line_table && unit.covers(unit.root(), address)) {
      return frames_in(unit, address);
    }
  }
  return {{}};
} catch (const LoadError&) {
  return {{}};
} catch (const OverBudget&) {
  return {{}};
}

void SourceMap::read_units() {
  code_start_ = start_of_code(module_);
  for (ByteReader input = reader_at(sections_.info, 0); !input.at_end();) {
    sections_.budget.spend(sizeof(Unit));
    units_.emplace_back(sections_, input);
  }
}

std::vector<SourceFrame> SourceMap::frames_in(const Unit& unit, uint32_t address) {
  const LineTable lines(sections_, unit.root().line_table.number);
  // Calls that cover one address are nested, so they come outermost first.
  std::vector<SourceFrame> frames(1);
  for (ByteReader input = unit.entries(); !input.at_end();) {
    const Entry entry = unit.read(input);
    if (entry.tag != inlined_subroutine || !unit.covers(entry, address)) continue;
    if (frames.size() > most_inlined_calls) return {{}};
    frames.back().place = lines.describe({entry.call_file.number, entry.call_line.number});
    frames.push_back({std::string(name_of(unit, entry)), {}});
  }
  frames.back().place = lines.describe(lines.find(address));
  std::ranges::reverse(frames);
  return frames;
}

std::string_view SourceMap::name_of(const Unit& unit, Entry entry) const {
  const Unit* owner = &unit;
  for (int left = most_origins; left > 0 && !entry.name && entry.origin; --left) {
    const uint64_t target = owner->target_of(entry.origin);
    const auto next = std::ranges::partition_point(
        units_, [&](const Unit& other) { return other.entries().position() <= target; });
    if (next == units_.begin()) break;
    owner = &next[-1];
    entry = owner->entry_at(target).value_or(Entry{});
  }
  const std::string_view name = owner->text_of(entry.name);
  return name.empty() ? "an inlined function" : name;
}

}  // namespace ferry::dwarf
