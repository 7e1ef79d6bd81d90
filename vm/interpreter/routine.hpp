// A function on its way from bytecode to threaded code, and the stages that take it there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "common/wasm/limits.hpp"
#include "vm/interpreter/catch_table.hpp"
#include "vm/interpreter/shape.hpp"

namespace ferry {
class Instance;
}

namespace ferry::interpreter {

/// A frame holds the parameters, the other locals, then the temporaries. A callee's frame begins at
/// its arguments among those, and it leaves its results there.
inline constexpr size_t max_frame_bytes =
    size_t{module_limits::locals + module_limits::operand_stack + 1} * slot_size(ValueType::v128);

struct Operand {
  Place place = Place::none;
  ValueType type = ValueType::i32;
  /// Nothing reads the slot again before it is next written.
  bool last_use = false;
  /// For a constant, a free slot in case it has to be put in one.
  uint32_t slot = 0;
  /// A constant, an address or a label. For a v128 constant, its index in Routine::vectors. For
  /// memory, the addend in the low half and the reach in the high.
  uint64_t bits = 0;
};

struct Step {
  Opcode opcode = Opcode::nop;
  ValueType type = ValueType::i32;  ///< As in Shape.
  /// How many steps the handler at this one runs. If several, `row` is its place in the catalog.
  uint8_t fused = 1;
  uint16_t row = 0;
  std::array<Operand, max_operands> operands = {};
  Operand result = {};
  uint32_t position = 0;        ///< Of its instruction in the module.
  uint32_t clause = no_clause;  ///< The first that an exception from this step tries.

  Shape shape() const {
    return {opcode, {operands[0].place, operands[1].place, operands[2].place}, result.place, type};
  }
};

struct Routine {
  std::vector<Step> steps;
  std::vector<uint32_t> labels;  ///< The index of the step at each.
  std::vector<Value> vectors;
  /// The labels of each br_table in turn, with its default last.
  std::vector<uint32_t> table_labels;
  std::vector<CatchClause> clauses;
};

struct Encoded {
  std::vector<std::byte> code;
  std::vector<uint32_t> starts;  ///< Of each step in the code.
  CatchTable catches;            ///< It has no ranges if the function catches nothing.
};

/// Turns the stack machine's code into steps over slots and constants.
Routine lower(Instance& instance, uint32_t function);
/// Gives every step a shape that has a handler, passing values in accumulators where it can.
void select_shapes(Routine& routine);
/// Groups the steps into as few dispatches as the catalog allows.
void fuse(Routine& routine);
Encoded encode(const Routine& routine);

/// All stages but the last.
inline Routine plan(Instance& instance, uint32_t function) {
  Routine routine = lower(instance, function);
  select_shapes(routine);
  fuse(routine);
  return routine;
}

/// Leads from a function's code back to its instructions. Making one compiles the function again.
class SourceMap {
 public:
  SourceMap() = default;
  SourceMap(Instance& instance, uint32_t function);
  /// The position in the module of the instruction whose step holds this byte of the code.
  uint32_t position_at(size_t offset) const;

 private:
  Routine routine_;
  std::vector<uint32_t> starts_;
};

/// One line for each dispatch, with the steps that it runs apart by "; ".
std::string disassemble(const Routine& routine);

}  // namespace ferry::interpreter
