// A compilation unit's tree of debugging information entries.
#pragma once

#include <optional>
#include <unordered_map>

#include "common/dwarf/forms.hpp"

namespace ferry::dwarf {

/// The attributes that a backtrace needs.
struct Entry {
  uint64_t tag = 0;  ///< Zero for the end of a list of children.
  Attribute name;
  Attribute origin;  ///< The entry that this one is an inlined copy or a definition of.
  Attribute low;
  Attribute high;
  Attribute ranges;
  Attribute line_table;
  Attribute call_file;
  Attribute call_line;
  Attribute string_offsets_base;
  Attribute addresses_base;
  Attribute range_lists_base;
};

class Unit {
 public:
  /// Reads the unit that `section`, a reader of .debug_info, is at, and moves on to the next.
  Unit(Sections& sections, ByteReader& section);

  const Entry& root() const { return root_; }
  /// A reader of all the entries below the root, parents before their children.
  ByteReader entries() const { return entries_; }
  Entry read(ByteReader& input) const;
  /// Nothing if the offset in .debug_info lies outside this unit.
  std::optional<Entry> entry_at(uint64_t offset) const;

  bool covers(const Entry& entry, uint32_t address) const;
  std::string_view text_of(const Attribute& attribute) const;
  /// The offset in .debug_info that a reference leads to.
  uint64_t target_of(const Attribute& attribute) const;

 private:
  void index_abbreviations(uint64_t offset);
  uint64_t word_at(Section section, const Attribute& base, uint64_t index) const;
  uint64_t address_of(const Attribute& attribute) const;
  bool old_ranges_cover(uint64_t offset, uint32_t address) const;
  bool range_list_covers(const Attribute& list, uint32_t address) const;

  Sections* sections_;
  uint32_t start_;
  ByteReader entries_;
  uint64_t version_;
  std::unordered_map<uint64_t, uint32_t> abbreviations_;  ///< Their offsets, by code.
  Entry root_;
};

}  // namespace ferry::dwarf
