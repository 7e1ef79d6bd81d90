// Decodes a function's body, one instruction at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/wasm/byte_reader.hpp"
#include "common/wasm/module.hpp"
#include "common/wasm/opcode.hpp"

namespace ferry {

/// The spans live as long as the module.
struct BlockType {
  std::span<const ValueType> parameters;
  std::span<const ValueType> results;
};

/// A clause of a try_table. It passes the tag's payload to the label, and then the reference.
struct Catch {
  std::optional<uint32_t> tag;  ///< Without one it catches every exception, and passes no payload.
  uint32_t label = 0;           ///< The depth, counted from outside the try_table.
  bool with_reference = false;
};

/// The comments on Immediate say which fields an opcode sets. The others are zero or empty.
struct Instruction {
  Opcode opcode = Opcode::nop;
  ValueType type = ValueType::none;
  uint8_t lane = 0;
  uint8_t alignment = 0;  ///< As a power of two. Only a hint, unless the access is atomic.
  uint32_t position = 0;  ///< The byte offset in the module.
  uint32_t index = 0;
  uint32_t table = 0;
  uint32_t offset = 0;
  Value constant;
  BlockType block;
  std::span<const uint32_t> targets;  ///< Valid until the reader's next br_table, or its end.
  std::span<const Catch> catches;     ///< Valid until the reader's next try_table, or its end.
};

/// Never throws on a function of a loaded module:
///
///     for (InstructionReader reader(module, function); !reader.at_end();) use(reader.next());
class InstructionReader {
 public:
  InstructionReader(const Module& module, uint32_t function)
      : InstructionReader(module, module.functions[function].body) {}
  /// `code` lies in the module's bytes and starts at an instruction.
  InstructionReader(const Module& module, std::span<const uint8_t> code)
      : module_(&module), input_(code, module.bytes.data()) {}

  bool at_end() const { return input_.at_end(); }
  /// Of the next instruction, in the module.
  uint32_t position() const { return input_.position(); }
  Instruction next();
  /// Passes over code that cannot be reached, and returns the `else` or `end` that follows it.
  Instruction skip_to_end_of_block();

 private:
  Opcode read_opcode();
  BlockType read_block_type();
  void read_catches();
  void read_address(Instruction& instruction);
  void read_memory_index();

  const Module* module_;
  ByteReader input_;
  std::vector<uint32_t> targets_;
  std::vector<Catch> catches_;
};

}  // namespace ferry
