// The sections of DWARF 2 to 5, and the encodings of its values. Every failure is a LoadError or
// OverBudget.
#pragma once

#include "common/base/budget.hpp"
#include "common/wasm/byte_reader.hpp"
#include "common/wasm/module.hpp"

namespace ferry::dwarf {

using Section = std::span<const uint8_t>;

/// A section that the module lacks is empty.
struct Sections {
  explicit Sections(const Module& module);

  Section info, abbreviations, lines, strings, line_strings, string_offsets, addresses, ranges,
      range_lists;
  /// Units may share their tables, so a crafted module could have them read again and again.
  Budget budget;
};

ByteReader reader_at(Section section, uint64_t offset);
uint64_t unsigned_number(ByteReader& input);
/// Up to a zero byte, and cut short if it is absurdly long.
std::string_view text(ByteReader& input);

struct Attribute {
  enum class Kind : uint8_t {
    absent,
    number,
    text,
    address,
    address_index,
    text_index,
    range_list_index,
    reference_in_unit,
    reference,
  };

  Kind kind = Kind::absent;
  uint64_t number = 0;
  std::string_view text = {};

  explicit operator bool() const { return kind != Kind::absent; }
};

/// The form whose value stands in the abbreviation.
inline constexpr uint64_t implicit_constant = 0x21;

/// Reads a value of the form with that number. Addresses and offsets have 32 bits.
Attribute read_attribute(ByteReader& input, uint64_t form, Sections& sections);

}  // namespace ferry::dwarf
