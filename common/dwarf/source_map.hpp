// Finds the files, lines and inlined functions of a module's instructions, from its DWARF.
#pragma once

#include <string>
#include <vector>

#include "common/dwarf/unit.hpp"

namespace ferry::dwarf {

/// Both strings are the module's own text: pass them through `printable` before showing them.
struct SourceFrame {
  std::string function;  ///< Of an inlined call. Empty for the function that holds the code.
  std::string place;     ///< As "src/main.c:12", or empty.
};

/// The offset that DWARF's addresses count from. The module must have a code section.
uint32_t start_of_code(const Module& module);

class SourceMap {
 public:
  /// The module must outlive it.
  explicit SourceMap(const Module& module) : module_(module), sections_(module) {}

  /// For the instruction at that offset in the module, innermost first. There is always a frame for
  /// the function that holds the code, and it is the only one if the information is absent or
  /// damaged.
  std::vector<SourceFrame> frames_at(uint32_t offset);

 private:
  void read_units();
  std::vector<SourceFrame> frames_in(const Unit& unit, uint32_t address);
  std::string_view name_of(const Unit& unit, Entry entry) const;

  const Module& module_;
  Sections sections_;
  std::optional<uint32_t> code_start_;  ///< Set once the units are read.
  std::vector<Unit> units_;
};

}  // namespace ferry::dwarf
