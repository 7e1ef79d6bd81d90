// Type-checks function bodies, by the algorithm in the specification's appendix.
#include "common/wasm/validator.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/limits.hpp"
#include "common/wasm/opcode_sets.hpp"
#include "common/wasm/refusal.hpp"

namespace ferry {
namespace {

using Types = std::span<const ValueType>;

/// The type of an operand that unreachable code takes from an empty stack. It matches any other.
constexpr ValueType any = ValueType::none;

/// The functions that `ref.func` may name: those mentioned outside the code.
std::vector<bool> declared_functions(const Module& module) {
  std::vector<bool> declared = module.referenced_functions();
  for (const Export& entry : module.exports) {
    if (entry.kind == ExternalKind::function) declared[entry.index] = true;
  }
  return declared;
}

class Validator {
 public:
  Validator(const Module& module, bool has_data_count)
      : module_(module),
        has_data_count_(has_data_count),
        declared_(declared_functions(module)),
        operand_budget_(uint64_t{module_limits::operands_per_byte} * module.bytes.size() +
                        module_limits::items) {}

  void validate(uint32_t function) {
    function_ = function;
    locals_ = module_.local_types(function);
    operands_.clear();
    InstructionReader reader(module_, function);
    position_ = reader.position();
    opcode_ = Opcode::block;
    spend(module_.type_of(function).parameters.size());
    open(Opcode::block, {{}, module_.type_of(function).results});
    while (!blocks_.empty()) {
      const Instruction instruction = reader.next();
      position_ = instruction.position;
      opcode_ = instruction.opcode;
      check_immediate(instruction);
      check_types(instruction);
      if (operands_.size() > module_limits::operand_stack) {
        refuse_over_limit(position_, "operands on the stack", module_limits::operand_stack);
      }
    }
    if (!reader.at_end()) refuse(reader.position(), "bytes follow the end of a function");
  }

 private:
  struct Block {
    Opcode opcode;
    BlockType type;
    size_t height;
    bool unreachable = false;
  };

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<const Args&...> format, const Args&... args) const {
    refuse(position_, "{}, at {} in {}", fmt::format(format, args...), mnemonic(opcode_),
           module_.function_name(function_));
  }

  void check_index(const char* what, uint32_t index, size_t count) const {
    if (index >= count) reject("unknown {} {}", what, index);
  }

  void check_match(ValueType expected, ValueType found) const {
    if (expected != found && expected != any && found != any) {
      reject("type mismatch: expected {}, found {}", to_string(expected), to_string(found));
    }
  }

  /// One short instruction can pass a thousand values, and every later stage pays for each.
  void spend(size_t operands) {
    operands_passed_ += operands;
    if (operands_passed_ > operand_budget_) {
      refuse_over_limit(position_, "values passed by calls and branches for a module of this size",
                        operand_budget_);
    }
  }

  void push(ValueType type) { operands_.push_back(type); }
  void push(Types types) {
    spend(types.size());
    for (const ValueType type : types) push(type);
  }

  /// The operand `depth` places below the top.
  ValueType peek(size_t depth, ValueType expected) const {
    if (operands_.size() - blocks_.back().height <= depth) {
      if (!blocks_.back().unreachable) reject("type mismatch: an operand is missing");
      return any;
    }
    const ValueType found = operands_[operands_.size() - 1 - depth];
    check_match(expected, found);
    return found;
  }

  ValueType pop(ValueType expected = any) {
    const ValueType found = peek(0, expected);
    if (operands_.size() > blocks_.back().height) operands_.pop_back();
    return found;
  }
  void pop(Types types) {
    spend(types.size());
    for (size_t i = types.size(); i > 0; --i) pop(types[i - 1]);
  }

  void open(Opcode opcode, BlockType type) {
    if (blocks_.size() > module_limits::nesting) {
      refuse_over_limit(position_, "nested blocks", module_limits::nesting);
    }
    blocks_.push_back({opcode, type, operands_.size()});
    push(type.parameters);
  }

  Block close() {
    const Block block = blocks_.back();
    pop(block.type.results);
    if (operands_.size() != block.height) reject("type mismatch: operands are left over");
    blocks_.pop_back();
    return block;
  }

  void end_of_flow() {
    operands_.resize(blocks_.back().height);
    blocks_.back().unreachable = true;
  }

  Types label_types(uint32_t depth) const {
    check_index("label", depth, blocks_.size());
    const Block& block = blocks_[blocks_.size() - 1 - depth];
    return block.opcode == Opcode::loop ? block.type.parameters : block.type.results;
  }

  ValueType table_type(uint32_t table) const {
    check_index("table", table, module_.tables.size());
    return module_.tables[table].element;
  }

  ValueType segment_type(uint32_t segment) const {
    check_index("elem segment", segment, module_.elements.size());
    return module_.elements[segment].type;
  }

  void check_memory() const { check_index("memory", 0, module_.memory ? 1 : 0); }

  void check_lane(uint64_t lane, uint32_t lanes) const {
    if (lane >= lanes) reject("invalid lane index {}", lane);
  }

  void check_immediate(const Instruction& instruction) const {
    const uint32_t index = instruction.index;
    switch (info(opcode_).immediate) {
      case Immediate::function:
        check_index("function", index, module_.functions.size());
        if (opcode_ == Opcode::ref_func && !declared_[index]) {
          reject("undeclared function reference {}", index);
        }
        return;
      case Immediate::type_and_table:
        check_match(ValueType::funcref, table_type(instruction.table));
        return check_index("type", index, module_.types.size());
      case Immediate::tag:
        return check_index("tag", index, module_.tags.size());
      case Immediate::local:
        return check_index("local", index, locals_.size());
      case Immediate::global:
        return check_index("global", index, module_.globals.size());
      case Immediate::table:
        return check_index("table", instruction.table, module_.tables.size());
      case Immediate::two_tables:
        return check_match(table_type(instruction.table), table_type(index));
      case Immediate::element:
        return check_index("elem segment", index, module_.elements.size());
      case Immediate::element_and_table: {
        const ValueType expected = table_type(instruction.table);
        return check_match(expected, segment_type(index));
      }
      case Immediate::data_and_memory:
        check_memory();
        [[fallthrough]];
      case Immediate::data:
        check_index("data segment", index, module_.data.size());
        if (!has_data_count_) reject("data count section required");
        return;
      case Immediate::address_and_lane:
        check_lane(instruction.lane, 16 / info(opcode_).access_size);
        [[fallthrough]];
      case Immediate::address:
      case Immediate::memory:
      case Immediate::two_memories:
        return check_memory();
      case Immediate::lane_of_2:
        return check_lane(instruction.lane, 2);
      case Immediate::lane_of_4:
        return check_lane(instruction.lane, 4);
      case Immediate::lane_of_8:
        return check_lane(instruction.lane, 8);
      case Immediate::lane_of_16:
        return check_lane(instruction.lane, 16);
      case Immediate::shuffle:
        for (const uint8_t lane : std::bit_cast<std::array<uint8_t, 16>>(instruction.constant)) {
          check_lane(lane, 32);
        }
        return;
      case Immediate::none:
      case Immediate::block_type:
      case Immediate::block_type_and_catches:
      case Immediate::ordering:
      case Immediate::label:
      case Immediate::label_table:
      case Immediate::value_types:
      case Immediate::reference_type:
      case Immediate::i32:
      case Immediate::i64:
      case Immediate::f32:
      case Immediate::f64:
      case Immediate::v128:
        return;  // The reader checks these, and check_types the labels.
    }
  }

  void check_branch_table(const Instruction& instruction) {
    pop(ValueType::i32);
    const Types default_types = label_types(instruction.index);
    for (const uint32_t target : instruction.targets) {
      const Types types = label_types(target);
      if (types.size() != default_types.size())
        reject("type mismatch: the targets differ in arity");
      spend(types.size());
      for (size_t depth = 0; depth < types.size(); ++depth) {
        peek(depth, types[types.size() - 1 - depth]);
      }
    }
    pop(default_types);
    end_of_flow();
  }

  void check_select(ValueType declared) {
    pop(ValueType::i32);
    const ValueType second = pop(declared);
    const ValueType first = pop(declared == any ? second : declared);
    if (declared != any) return push(declared);
    const ValueType type = second == any ? first : second;
    if (is_reference(type)) reject("type mismatch: a select of references must state their type");
    push(type);
  }

  void check_call(const FunctionType& type) {
    pop(type.parameters);
    push(type.results);
  }

  void check_same(Types expected, Types found) {
    spend(expected.size());
    if (!std::ranges::equal(expected, found)) {
      reject("type mismatch: expected {}, found {}", to_string(expected), to_string(found));
    }
  }

  void check_tail_call(const FunctionType& type) {
    check_same(blocks_.front().type.results, type.results);
    pop(type.parameters);
    end_of_flow();
  }

  void check_catch(const Catch& clause) {
    std::vector<ValueType> passed;
    if (clause.tag) {
      check_index("tag", *clause.tag, module_.tags.size());
      passed = module_.type_of_tag(*clause.tag).parameters;
    }
    if (clause.with_reference) passed.push_back(ValueType::exnref);
    check_same(label_types(clause.label), passed);
  }

  void check_end() {
    Block block = close();
    if (block.opcode == Opcode::if_) {
      open(Opcode::else_, block.type);
      block = close();
    }
    push(block.type.results);
  }

  void check_fixed_type() {
    const OpcodeInfo& row = info(opcode_);
    for (size_t i = row.operand_count(); i > 0; --i) pop(row.operands[i - 1]);
    if (row.result != ValueType::none) push(row.result);
  }

  void check_types(const Instruction& instruction) {
    const uint32_t index = instruction.index;
    switch (as_contextual(opcode_)) {
      case ContextualOpcode::nop:
        return;
      case ContextualOpcode::unreachable:
        return end_of_flow();
      case ContextualOpcode::if_:
        pop(ValueType::i32);
        [[fallthrough]];
      case ContextualOpcode::block:
      case ContextualOpcode::loop:
        pop(instruction.block.parameters);
        return open(opcode_, instruction.block);
      case ContextualOpcode::else_:
        if (blocks_.back().opcode != Opcode::if_) reject("no if is open");
        return open(Opcode::else_, close().type);
      case ContextualOpcode::end:
        return check_end();
      case ContextualOpcode::br:
        pop(label_types(index));
        return end_of_flow();
      case ContextualOpcode::br_if:
        pop(ValueType::i32);
        pop(label_types(index));
        return push(label_types(index));
      case ContextualOpcode::br_table:
        return check_branch_table(instruction);
      case ContextualOpcode::return_:
        pop(blocks_.front().type.results);
        return end_of_flow();
      case ContextualOpcode::call:
        return check_call(module_.type_of(index));
      case ContextualOpcode::call_indirect:
        pop(ValueType::i32);
        return check_call(module_.types[index]);
      case ContextualOpcode::return_call:
        return check_tail_call(module_.type_of(index));
      case ContextualOpcode::return_call_indirect:
        pop(ValueType::i32);
        return check_tail_call(module_.types[index]);
      case ContextualOpcode::throw_:
        pop(module_.type_of_tag(index).parameters);
        return end_of_flow();
      case ContextualOpcode::throw_ref:
        pop(ValueType::exnref);
        return end_of_flow();
      case ContextualOpcode::try_table:
        for (const Catch& clause : instruction.catches) check_catch(clause);
        pop(instruction.block.parameters);
        return open(opcode_, instruction.block);
      case ContextualOpcode::drop:
        pop();
        return;
      case ContextualOpcode::select:
      case ContextualOpcode::select_typed:
        return check_select(instruction.type);
      case ContextualOpcode::local_get:
        return push(locals_[index]);
      case ContextualOpcode::local_set:
        pop(locals_[index]);
        return;
      case ContextualOpcode::local_tee:
        pop(locals_[index]);
        return push(locals_[index]);
      case ContextualOpcode::global_get:
        return push(module_.globals[index].type);
      case ContextualOpcode::global_set:
        if (!module_.globals[index].is_mutable) reject("global is immutable");
        pop(module_.globals[index].type);
        return;
      case ContextualOpcode::table_get:
        pop(ValueType::i32);
        return push(table_type(instruction.table));
      case ContextualOpcode::table_set:
        return pop(std::array{ValueType::i32, table_type(instruction.table)});
      case ContextualOpcode::table_grow:
        pop(std::array{table_type(instruction.table), ValueType::i32});
        return push(ValueType::i32);
      case ContextualOpcode::table_fill:
        return pop(std::array{ValueType::i32, table_type(instruction.table), ValueType::i32});
      case ContextualOpcode::ref_null:
        return push(instruction.type);
      case ContextualOpcode::ref_is_null:
        if (const ValueType type = pop(); type != any && !is_reference(type)) {
          reject("type mismatch: expected a reference, found {}", to_string(type));
        }
        return push(ValueType::i32);
      case ContextualOpcode::other:
        return check_fixed_type();
    }
  }

  const Module& module_;
  const bool has_data_count_;
  const std::vector<bool> declared_;
  const uint64_t operand_budget_;
  uint64_t operands_passed_ = 0;

  uint32_t function_ = 0;
  std::vector<ValueType> locals_;
  std::vector<ValueType> operands_;
  std::vector<Block> blocks_;

  uint32_t position_ = 0;
  Opcode opcode_ = Opcode::nop;
};

}  // namespace

void validate_functions(const Module& module, bool has_data_count) {
  Validator validator(module, has_data_count);
  for (uint32_t index = module.imported_functions(); index < module.functions.size(); ++index) {
    validator.validate(index);
  }
}

}  // namespace ferry
