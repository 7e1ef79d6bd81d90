// Reads debugging information entries and their ranges (sections 7.5 and 2.17 of DWARF 5).
#include "common/dwarf/unit.hpp"

#include "common/wasm/refusal.hpp"

namespace ferry::dwarf {
namespace {

enum RangeEntry : uint8_t {
  end_of_list,
  base_by_index,
  bounds_by_index,
  start_by_index_and_length,
  offsets,
  base_address,
  bounds,
  start_and_length,
};

Attribute* field_of(Entry& entry, uint64_t attribute) {
  // clang-format off
  switch (attribute) {
    case 0x03: return &entry.name;
    case 0x10: return &entry.line_table;
    case 0x11: return &entry.low;
    case 0x12: return &entry.high;
    case 0x31: case 0x47: return &entry.origin;
    case 0x55: return &entry.ranges;
    case 0x58: return &entry.call_file;
    case 0x59: return &entry.call_line;
    case 0x72: return &entry.string_offsets_base;
    case 0x73: return &entry.addresses_base;
    case 0x74: return &entry.range_lists_base;
    default: return nullptr;
  }
  // clang-format on
}

/// Calls `visit(attribute, form, constant)` for each attribute of an abbreviation, and returns its
/// tag.
uint64_t read_abbreviation(ByteReader& input, Budget& budget, const auto& visit) {
  const uint64_t tag = unsigned_number(input);
  input.byte();  // Whether it has children.
  for (;;) {
    budget.spend();
    const uint64_t attribute = unsigned_number(input);
    const uint64_t form = unsigned_number(input);
    if (attribute == 0) return tag;
    visit(attribute, form, form == implicit_constant ? input.signed_number(64) : 0);
  }
}

}  // namespace

Unit::Unit(Sections& sections, ByteReader& section)
    : sections_(&sections),
      start_(section.position()),
      entries_(section.part(section.fixed(4))),
      version_(entries_.fixed(2)) {
  // Version 5 has the unit's type, and has the size of an address before the offset.
  constexpr uint8_t whole_unit = 1;
  if (version_ >= 5 && entries_.byte() != whole_unit) return;
  if (version_ >= 5) entries_.byte();
  index_abbreviations(entries_.fixed(4));
  if (version_ < 5) entries_.byte();
  root_ = read(entries_);
}

void Unit::index_abbreviations(uint64_t offset) {
  ByteReader input = reader_at(sections_->abbreviations, offset);
  while (const uint64_t code = unsigned_number(input)) {
    abbreviations_[code] = input.position();
    read_abbreviation(input, sections_->budget, [](uint64_t, uint64_t, int64_t) {});
  }
}

Entry Unit::read(ByteReader& input) const {
  Entry entry;
  sections_->budget.spend();
  const uint64_t code = unsigned_number(input);
  if (code == 0) return entry;
  const auto found = abbreviations_.find(code);
  if (found == abbreviations_.end()) refuse(input.position(), "unknown abbreviation");
  ByteReader abbreviation = reader_at(sections_->abbreviations, found->second);
  entry.tag = read_abbreviation(
      abbreviation, sections_->budget, [&](uint64_t attribute, uint64_t form, int64_t constant) {
        const Attribute value =
            form == implicit_constant
                ? Attribute{Attribute::Kind::number, static_cast<uint64_t>(constant)}
                : read_attribute(input, form, *sections_);
        if (Attribute* field = field_of(entry, attribute)) *field = value;
      });
  return entry;
}

std::optional<Entry> Unit::entry_at(uint64_t offset) const {
  if (offset < entries_.position() || offset - entries_.position() >= entries_.rest().size()) {
    return std::nullopt;
  }
  ByteReader input = reader_at(sections_->info, offset);
  return read(input);
}

uint64_t Unit::word_at(Section section, const Attribute& base, uint64_t index) const {
  sections_->budget.spend();
  return reader_at(section, base.number + 4 * index).fixed(4);
}

std::string_view Unit::text_of(const Attribute& attribute) const {
  if (attribute.kind != Attribute::Kind::text_index) return attribute.text;
  ByteReader input =
      reader_at(sections_->strings,
                word_at(sections_->string_offsets, root_.string_offsets_base, attribute.number));
  return text(input);
}

uint64_t Unit::target_of(const Attribute& attribute) const {
  return attribute.number + (attribute.kind == Attribute::Kind::reference_in_unit ? start_ : 0);
}

uint64_t Unit::address_of(const Attribute& attribute) const {
  if (attribute.kind != Attribute::Kind::address_index) return attribute.number;
  return word_at(sections_->addresses, root_.addresses_base, attribute.number);
}

bool Unit::covers(const Entry& entry, uint32_t address) const {
  if (entry.ranges) {
    return version_ >= 5 ? range_list_covers(entry.ranges, address)
                         : old_ranges_cover(entry.ranges.number, address);
  }
  if (!entry.low || !entry.high) return false;
  const uint64_t low = address_of(entry.low);
  const bool is_length = entry.high.kind == Attribute::Kind::number;
  return low <= address && address < address_of(entry.high) + (is_length ? low : 0);
}

bool Unit::old_ranges_cover(uint64_t offset, uint32_t address) const {
  uint64_t base = address_of(root_.low);
  for (ByteReader input = reader_at(sections_->ranges, offset);;) {
    sections_->budget.spend();
    const uint64_t from = input.fixed(4);
    const uint64_t to = input.fixed(4);
    if (from == 0 && to == 0) return false;
    if (from == UINT32_MAX) {
      base = to;
    } else if (base + from <= address && address < base + to) {
      return true;
    }
  }
}

bool Unit::range_list_covers(const Attribute& list, uint32_t address) const {
  const Attribute& lists = root_.range_lists_base;
  ByteReader input =
      reader_at(sections_->range_lists,
                list.kind == Attribute::Kind::range_list_index
                    ? lists.number + word_at(sections_->range_lists, lists, list.number)
                    : list.number);
  const auto indexed = [&] {
    return address_of({Attribute::Kind::address_index, unsigned_number(input)});
  };
  for (uint64_t base = address_of(root_.low);;) {
    sections_->budget.spend();
    uint64_t from = 0;
    uint64_t to = 0;
    switch (const uint8_t kind = input.byte()) {
      case base_by_index:
      case base_address:
        base = kind == base_address ? input.fixed(4) : indexed();
        break;
      case bounds_by_index:
      case bounds:
        from = kind == bounds ? input.fixed(4) : indexed();
        to = kind == bounds ? input.fixed(4) : indexed();
        break;
      case start_by_index_and_length:
      case start_and_length:
        from = kind == start_and_length ? input.fixed(4) : indexed();
        to = from + unsigned_number(input);
        break;
      case offsets:
        from = base + unsigned_number(input);
        to = base + unsigned_number(input);
        break;
      default:
        return false;
    }
    if (from <= address && address < to) return true;
  }
}

}  // namespace ferry::dwarf
