// A compilation unit's map from addresses to files and lines.
#pragma once

#include <string>
#include <vector>

#include "common/dwarf/forms.hpp"

namespace ferry::dwarf {

struct Position {
  uint64_t file = 0;
  uint64_t line = 0;  ///< Zero if the code belongs to no one line.
};

class LineTable {
 public:
  LineTable(Sections& sections, uint64_t offset);

  Position find(uint32_t address) const;
  /// As "src/main.c:12", with the path as the compiler was given it. Empty if it is unknown.
  std::string describe(Position position) const;

 private:
  struct Path {
    std::string_view name;
    uint64_t folder = 0;
  };

  void read_old_paths(ByteReader& header);
  std::vector<Path> read_paths(ByteReader& header) const;

  Sections& sections_;
  Section program_;
  Section operand_counts_;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 1;
  uint8_t opcode_base_ = 1;
  std::vector<Path> folders_;  ///< The first is the compiler's working folder.
  std::vector<Path> files_;
};

}  // namespace ferry::dwarf
