// Runs a line number program (section 6.2 of DWARF 5).
#include "common/dwarf/line_table.hpp"

#include "common/wasm/refusal.hpp"

namespace ferry::dwarf {
namespace {

enum LineOpcode : uint8_t {
  extended = 0,
  copy = 1,
  advance_address = 2,
  advance_line = 3,
  set_file = 4,
  add_constant_to_address = 8,
  add_fixed_to_address = 9,
};
enum ExtendedLineOpcode : uint8_t { end_sequence = 1, set_address = 2 };
enum PathContent : uint8_t { path_name = 1, path_folder = 2 };

struct Row {
  /// Code that the linker has dropped starts at the last 32-bit address, and must not wrap.
  uint64_t address = 0;
  Position position = {1, 1};
};

}  // namespace

LineTable::LineTable(Sections& sections, uint64_t offset) : sections_(sections) {
  ByteReader section = reader_at(sections.lines, offset);
  ByteReader table = section.part(section.fixed(4));
  const uint64_t version = table.fixed(2);
  if (version >= 5) table.bytes(2);
  ByteReader header = table.part(table.fixed(4));
  program_ = table.rest();
  // The size of an instruction is always one, and statements are not told from other rows.
  header.bytes(version >= 4 ? 3 : 2);
  line_base_ = static_cast<int8_t>(header.byte());
  line_range_ = header.byte();
  opcode_base_ = header.byte();
  if (line_range_ == 0 || opcode_base_ == 0) refuse(header.position(), "bad line table");
  operand_counts_ = header.bytes(opcode_base_ - 1);
  if (version >= 5) {
    folders_ = read_paths(header);
    files_ = read_paths(header);
  } else {
    read_old_paths(header);
  }
}

void LineTable::read_old_paths(ByteReader& header) {
  sections_.budget.spend(header.rest().size());
  folders_.emplace_back();
  for (auto name = text(header); !name.empty(); name = text(header)) folders_.push_back({name});
  files_.emplace_back();
  for (auto name = text(header); !name.empty(); name = text(header)) {
    files_.push_back({name, unsigned_number(header)});
    unsigned_number(header);  // Its time.
    unsigned_number(header);  // Its size.
  }
}

std::vector<LineTable::Path> LineTable::read_paths(ByteReader& header) const {
  std::vector<std::pair<uint64_t, uint64_t>> format(header.byte());
  for (auto& [content, form] : format) {
    content = unsigned_number(header);
    form = unsigned_number(header);
  }
  std::vector<Path> paths(header.count("paths", 1'000'000));
  sections_.budget.spend(paths.size());
  for (Path& path : paths) {
    for (const auto& [content, form] : format) {
      const Attribute value = read_attribute(header, form, sections_);
      if (content == path_name) path.name = value.text;
      if (content == path_folder) path.folder = value.number;
    }
  }
  return paths;
}

Position LineTable::find(uint32_t address) const {
  constexpr Row none = {.address = UINT64_MAX};
  Row row;
  Row previous = none;
  for (ByteReader input = reader_at(program_, 0); !input.at_end();) {
    sections_.budget.spend();
    const uint8_t opcode = input.byte();
    bool ends_sequence = false;
    if (opcode >= opcode_base_) {
      row.address += (opcode - opcode_base_) / line_range_;
      row.position.line += line_base_ + (opcode - opcode_base_) % line_range_;
    } else if (opcode == extended) {
      ByteReader operands = input.part(input.u32());
      const uint8_t which = operands.byte();
      if (which == set_address) row.address = operands.fixed(4);
      ends_sequence = which == end_sequence;
    } else if (opcode == advance_address) {
      row.address += unsigned_number(input);
    } else if (opcode == advance_line) {
      row.position.line += input.signed_number(64);
    } else if (opcode == set_file) {
      row.position.file = unsigned_number(input);
    } else if (opcode == add_constant_to_address) {
      row.address += (UINT8_MAX - opcode_base_) / line_range_;
    } else if (opcode == add_fixed_to_address) {
      row.address += input.fixed(2);
    } else {
      for (uint8_t left = operand_counts_[opcode - 1]; left > 0; --left) unsigned_number(input);
    }
    if (opcode < opcode_base_ && opcode != copy && !ends_sequence) continue;
    if (previous.address <= address && address < row.address) return previous.position;
    previous = ends_sequence ? none : row;
    if (ends_sequence) row = {};
  }
  return {UINT64_MAX, 0};
}

std::string LineTable::describe(Position position) const {
  if (position.file >= files_.size()) return {};
  const Path& file = files_[position.file];
  std::string text(file.name);
  if (!text.starts_with('/') && file.folder != 0 && file.folder < folders_.size()) {
    text = std::string(folders_[file.folder].name) + '/' + text;
  }
  return position.line == 0 ? text : text + ':' + std::to_string(position.line);
}

}  // namespace ferry::dwarf
