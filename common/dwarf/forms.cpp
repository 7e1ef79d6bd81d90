// The sections of DWARF, and the encodings of its values (section 7.5.6 of version 5).
#include "common/dwarf/forms.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/wasm/refusal.hpp"

namespace ferry::dwarf {
namespace {

constexpr size_t longest_text = 4096;
/// A backtrace reads a part of the information once for each of its 64 frames.
constexpr uint64_t steps_for_each_byte = 8;
constexpr uint64_t least_steps = 50'000'000;

Section section_named(const Module& module, std::string_view name) {
  const CustomSection* section = module.find_custom_section(name);
  return section != nullptr ? section->content : Section{};
}

Attribute text_at(Section section, uint64_t offset) {
  ByteReader input = reader_at(section, offset);
  return {.kind = Attribute::Kind::text, .text = text(input)};
}

}  // namespace

Sections::Sections(const Module& module)
    : info(section_named(module, ".debug_info")),
      abbreviations(section_named(module, ".debug_abbrev")),
      lines(section_named(module, ".debug_line")),
      strings(section_named(module, ".debug_str")),
      line_strings(section_named(module, ".debug_line_str")),
      string_offsets(section_named(module, ".debug_str_offsets")),
      addresses(section_named(module, ".debug_addr")),
      ranges(section_named(module, ".debug_ranges")),
      range_lists(section_named(module, ".debug_rnglists")),
      budget(least_steps + steps_for_each_byte * module.bytes.size()) {}

ByteReader reader_at(Section section, uint64_t offset) {
  return {section.subspan(std::min<uint64_t>(offset, section.size())), section.data()};
}

uint64_t unsigned_number(ByteReader& input) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t group = input.byte();
    value |= uint64_t{group & 0x7fU} << shift;
    if (group < 0x80) return value;
  }
  refuse(input.position(), "integer representation too long");
}

std::string_view text(ByteReader& input) {
  const std::string_view rest = as_text(input.rest()).substr(0, longest_text);
  const std::string_view found = rest.substr(0, rest.find('\0'));
  input.bytes(found.size() + 1);
  return found;
}

Attribute read_attribute(ByteReader& input, uint64_t form, Sections& sections) {
  using enum Attribute::Kind;
  const auto skipped = [&](uint64_t size) {
    input.bytes(std::min<uint64_t>(size, SIZE_MAX));
    return Attribute{};
  };
  sections.budget.spend();
  // clang-format off
  switch (form) {
    case 0x01: return {address, input.fixed(4)};                       // addr
    case 0x03: return skipped(input.fixed(2));                         // block2
    case 0x04: return skipped(input.fixed(4));                         // block4
    case 0x05: return {number, input.fixed(2)};                        // data2
    case 0x06: case 0x17: return {number, input.fixed(4)};             // data4, sec_offset
    case 0x07: return {number, input.fixed(8)};                        // data8
    case 0x08: return {text, 0, dwarf::text(input)};                   // string
    case 0x09: case 0x18: return skipped(unsigned_number(input));      // block, exprloc
    case 0x0a: return skipped(input.byte());                           // block1
    case 0x0b: case 0x0c: return {number, input.byte()};               // data1, flag
    case 0x0d: return {number, static_cast<uint64_t>(input.signed_number(64))};  // sdata
    case 0x0e: return text_at(sections.strings, input.fixed(4));       // strp
    case 0x0f: case 0x22: return {number, unsigned_number(input)};     // udata, loclistx
    case 0x10: return {reference, input.fixed(4)};                     // ref_addr
    case 0x11: case 0x12: case 0x13: case 0x14:                        // ref1 to ref8
      return {reference_in_unit, input.fixed(size_t{1} << (form - 0x11))};
    case 0x15: return {reference_in_unit, unsigned_number(input)};     // ref_udata
    case 0x19: return {number, 1};                                     // flag_present
    case 0x1a: return {text_index, unsigned_number(input)};            // strx
    case 0x1b: return {address_index, unsigned_number(input)};         // addrx
    case 0x1e: return skipped(16);                                     // data16
    case 0x1f: return text_at(sections.line_strings, input.fixed(4));  // line_strp
    case 0x20: return skipped(8);                                      // ref_sig8
    case 0x23: return {range_list_index, unsigned_number(input)};      // rnglistx
    case 0x25: case 0x26: case 0x27: case 0x28:                        // strx1 to strx4
      return {text_index, input.fixed(form - 0x24)};
    case 0x29: case 0x2a: case 0x2b: case 0x2c:                        // addrx1 to addrx4
      return {address_index, input.fixed(form - 0x28)};
    default: refuse(input.position(), "unknown form");
  }
  // clang-format on
}

}  // namespace ferry::dwarf
