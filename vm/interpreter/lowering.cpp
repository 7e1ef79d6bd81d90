// Turns a function's stack code into steps that name their operands.
#include <algorithm>
#include <bitset>
#include <optional>
#include <ranges>

#include "common/wasm/instruction_reader.hpp"
#include "common/wasm/opcode_sets.hpp"
#include "vm/interpreter/operand_stack.hpp"
#include "vm/interpreter/routine.hpp"
#include "vm/runtime/instance.hpp"

namespace ferry::interpreter {
namespace {

/// The locals that are surely written. Those past these are taken not to be.
using Written = std::bitset<256>;

struct Block {
  Opcode opcode = Opcode::block;
  BlockType type;
  size_t height = 0;  ///< Of the stack below its parameters.
  uint32_t home = 0;  ///< Of the first value above that.
  uint32_t label = 0;
  std::optional<uint32_t> else_label = {};
  bool targeted = false;
  uint32_t clause = no_clause;  ///< The first that an exception from inside it tries.
  Written at_start = {};
  Written at_label = ~Written();

  std::span<const ValueType> label_types() const {
    return opcode == Opcode::loop ? type.parameters : type.results;
  }
};

class Lowering : OperandStack {
 public:
  Lowering(Instance& instance, uint32_t function)
      : instance_(instance), module_(instance.module()), type_(module_.type_of(function)) {
    for (const ValueType type : module_.local_types(function)) {
      locals_.push_back(in_slot(type, temporaries_));
      temporaries_ += slot_size(type);
    }
    read_unwritten_.resize(locals_.size());
    open(Opcode::block, {{}, type_.results});
    for (InstructionReader reader(module_, function); !reader.at_end();) {
      lower(reachable_ ? reader.next() : reader.skip_to_end_of_block());
    }
    zero_locals();
  }

  Routine take() { return std::move(routine_); }

 private:
  // Control.

  uint32_t new_label() {
    routine_.labels.push_back(0);
    return static_cast<uint32_t>(routine_.labels.size() - 1);
  }
  void bind(uint32_t label) {
    routine_.labels[label] = static_cast<uint32_t>(routine_.steps.size());
    seal();
  }
  void jump(uint32_t label) {
    emit({.opcode = Opcode::br, .result = {.place = Place::branch_if, .bits = label}});
  }

  Block& open(Opcode opcode, BlockType type) {
    bring_home(lazy_depth);
    const size_t height = stack_.size() - type.parameters.size();
    return blocks_.emplace_back(
        Block{.opcode = opcode,
              .type = type,
              .height = height,
              .home = height < stack_.size() ? stack_[height].home : next_home(),
              .label = new_label(),
              .clause = blocks_.empty() ? no_clause : blocks_.back().clause,
              .at_start = written_});
  }

  Block& target(uint32_t depth) {
    Block& block = blocks_[blocks_.size() - 1 - depth];
    block.targeted = true;
    block.at_label &= written_;
    return block;
  }

  /// Pops a condition, as a step that branches if it holds. The step is not yet emitted.
  Step pop_condition() {
    Step test{.opcode = Opcode::i32_eqz, .operands = {pop_value()}};
    bool holds_if_zero = true;
    while (test.opcode == Opcode::i32_eqz) {
      Step* const producer = producer_of(test.operands[0]);
      if (producer && producer->opcode == Opcode::i32_xor) producer->opcode = Opcode::i32_ne;
      if (!producer || !(is_comparison(producer->opcode) || producer->opcode == Opcode::i32_and)) {
        break;
      }
      test = *producer;
      routine_.steps.pop_back();
      holds_if_zero = !holds_if_zero;
    }
    test.result = {.place = holds_if_zero ? Place::branch_unless : Place::branch_if};
    return test;
  }

  void branch(Step test, bool holds, uint32_t label) {
    const bool if_set = (test.result.place == Place::branch_if) == holds;
    test.result = {.place = if_set ? Place::branch_if : Place::branch_unless, .bits = label};
    emit(test);
  }

  /// Whether a jump alone reaches the block's label. Its values must have been brought home.
  bool values_in_place(const Block& block) {
    const size_t count = block.label_types().size();
    return &block != &blocks_.front() && (count == 0 || top(count).front().home == block.home);
  }

  void leave(const Block& block, bool last_use) {
    const bool returns = &block == &blocks_.front();
    move_top(block.label_types().size(), returns ? 0 : block.home, last_use);
    if (returns) {
      emit({.opcode = Opcode::return_});
    } else {
      jump(block.label);
    }
  }

  void lower_br_if(uint32_t depth) {
    const Step test = pop_condition();
    const Block& block = target(depth);
    bring_home(block.label_types().size());
    if (values_in_place(block)) return branch(test, true, block.label);
    const uint32_t stay = new_label();
    branch(test, false, stay);
    leave(block, false);
    bind(stay);
  }

  void lower_br_table(const Instruction& instruction) {
    const Operand index = pop_value();
    bring_home(target(instruction.index).label_types().size());
    emit({.opcode = Opcode::br_table,
          .operands = {index, number(static_cast<uint32_t>(instruction.targets.size()))}});
    // Where values must move first, one stub serves all cases with that target.
    const auto first_stub = static_cast<uint32_t>(routine_.labels.size());
    if (stubs_.size() < blocks_.size()) stubs_.resize(blocks_.size());
    const auto add_case = [&](uint32_t depth) {
      const Block& block = target(depth);
      if (values_in_place(block)) return routine_.table_labels.push_back(block.label);
      if (stubs_[depth] < first_stub) {
        bind(stubs_[depth] = new_label());
        leave(block, false);
      }
      routine_.table_labels.push_back(stubs_[depth]);
    };
    std::ranges::for_each(instruction.targets, add_case);
    add_case(instruction.index);
    reachable_ = false;
  }

  void lower_else() {
    Block& block = blocks_.back();
    if (reachable_) leave(target(0), true);
    bind(*block.else_label);
    block.else_label.reset();
    stack_.resize(block.height);
    push_at_home(block.type.parameters);
    written_ = block.at_start;
    reachable_ = true;
  }

  void lower_end() {
    const Block& block = blocks_.back();
    if (blocks_.size() == 1) {
      if (reachable_) leave(block, true);
      if (catches_to_return_) {
        bind(block.label);
        emit({.opcode = Opcode::return_});
      }
      return;
    }
    if (block.else_label || (block.targeted && block.opcode != Opcode::loop)) {
      if (reachable_) bring_home(block.type.results.size());
      written_ = reachable_ ? written_ & block.at_label : block.at_label;
      if (block.else_label) {
        bind(*block.else_label);
        written_ &= block.at_start;
      }
      bind(block.label);
      stack_.resize(block.height);
      push_at_home(block.type.results);
      reachable_ = true;
    }
    blocks_.pop_back();
  }

  /// Emits nothing: a clause is an entry in a table, and unwinding puts its values in place.
  void lower_try_table(const Instruction& instruction) {
    uint32_t next = blocks_.back().clause;
    for (const Catch& clause : instruction.catches | std::views::reverse) {
      const Block& block = target(clause.label);
      const bool returns = &block == &blocks_.front();
      catches_to_return_ |= returns;
      routine_.clauses.push_back(
          {.payload = clause.tag ? &module_.type_of_tag(*clause.tag) : nullptr,
           .tag_id = clause.tag ? instance_.tag_ids()[*clause.tag] : 0,
           .slot = returns ? 0 : block.home,
           .target = block.label,
           .next = next,
           .with_reference = clause.with_reference});
      next = static_cast<uint32_t>(routine_.clauses.size() - 1);
    }
    open(Opcode::try_table, instruction.block).clause = next;
  }

  void lower_throw(const Instruction& instruction, size_t arguments) {
    emit_in_place({.opcode = instruction.opcode,
                   .operands = {number(instruction.index)},
                   .clause = blocks_.back().clause},
                  arguments, {});
    reachable_ = false;
  }

  void lower_call(const Instruction& instruction) {
    const OpcodeInfo& about = info(instruction.opcode);
    const bool is_tail_call = about.has(OpcodeFlags::ends_flow);
    const FunctionType* type = nullptr;
    Step step{.opcode = instruction.opcode, .clause = blocks_.back().clause};
    if (about.immediate == Immediate::function) {
      type = &module_.type_of(instruction.index);
      step.operands = {pointer(&instance_.function(instruction.index))};
    } else {
      type = &module_.types[module_.canonical_types[instruction.index]];
      // The arguments of a tail call may overwrite a local that holds the element's index.
      if (is_tail_call) bring_home(1);
      step.operands = {pop_value(), pointer(&instance_.table(instruction.table)), pointer(type)};
    }
    if (!is_tail_call) return emit_in_place(step, type->parameters.size(), type->results);
    move_top(type->parameters.size(), 0, true);
    emit(step);
    reachable_ = false;
  }

  // Variables.

  void get_local(uint32_t index) {
    if (index >= written_.size() || !written_[index]) read_unwritten_[index] = true;
    push(locals_[index]);
  }

  void set_local(uint32_t index) {
    const Entry value = pop();
    // The old value is saved ahead of the step that makes the new one, which then writes the local.
    std::optional<Step> producer;
    if (const Step* latest = producer_of(value.value)) {
      producer = *latest;
      routine_.steps.pop_back();
    }
    for (Entry& entry : top(lazy_depth)) {
      if (entry.value.place == Place::slot && entry.value.slot == locals_[index].slot) {
        bring_home(entry);
      }
    }
    if (producer) emit(*producer);
    move(value, locals_[index].slot);
    if (index < written_.size()) written_.set(index);
  }

  /// Puts first a step for each local whose first value, zero, may be read.
  void zero_locals() {
    const size_t body = routine_.steps.size();
    for (size_t index = type_.parameters.size(); index < locals_.size(); ++index) {
      if (read_unwritten_[index]) emit_copy(constant(locals_[index].type, {}), locals_[index]);
    }
    std::rotate(routine_.steps.begin(), routine_.steps.begin() + static_cast<ptrdiff_t>(body),
                routine_.steps.end());
    for (uint32_t& step : routine_.labels) step += routine_.steps.size() - body;
  }

  Operand global(uint32_t index) const {
    if (instance_.c_stack() && instance_.c_stack()->pointer_global == index) {
      return {.place = Place::stack_pointer};
    }
    const GlobalInstance& global = instance_.global(index);
    if (module_.is_per_thread(index)) {
      return {.place = Place::thread_global,
              .type = held_as(global.type),
              .slot = index * uint32_t{sizeof(Value)}};
    }
    return {
        .place = Place::global, .type = held_as(global.type), .bits = pointer(&global.value).bits};
  }

  // Operators.

  /// Counts the address from Memory::origin. What the offset cannot pay of that comes off the base,
  /// which then wraps around exactly if the access begins in the null guard.
  Operand pop_address(const Instruction& instruction) {
    Entry base = pop();
    const uint32_t guard = instance_.memory().null_guard();
    const uint32_t paid = std::min(instruction.offset, guard);
    uint64_t reach = uint64_t{instruction.offset} - paid + info(instruction.opcode).access_size - 1;
    if (base.value.place == Place::constant) {
      reach += static_cast<uint32_t>(base.value.bits - (guard - paid));
    } else {
      base.addend -= guard - paid;
    }
    if (reach > UINT32_MAX) {
      // No memory is that large, so any address past 4 GiB serves.
      emit_copy(number(UINT32_MAX), in_slot(ValueType::i32, base.home));
      base = {in_slot(ValueType::i32, base.home)};
      reach = UINT32_MAX;
    }
    base.value.place = base.value.place == Place::constant ? Place::at_constant : Place::at_slot;
    base.value.bits = reach << 32 | base.addend;
    return base.value;
  }

  /// Folds the addition of a constant into the entry that it is added to.
  bool defer_addition(Opcode opcode) {
    if (opcode != Opcode::i32_add && opcode != Opcode::i32_sub) return false;
    Entry& left = stack_[stack_.size() - 2];
    if (stack_.back().value.place != Place::constant || left.value.place != Place::slot) {
      return false;
    }
    const auto addend = static_cast<uint32_t>(pop().value.bits);
    left.addend += opcode == Opcode::i32_add ? addend : 0 - addend;
    return true;
  }

  void lower_operator(const Instruction& instruction) {
    if (defer_addition(instruction.opcode)) return;
    const OpcodeInfo& about = info(instruction.opcode);
    const size_t count = about.operand_count();
    Step step{.opcode = instruction.opcode};
    for (size_t i = count; i-- > 0;) {
      step.operands[i] = i == 0 && about.access_size != 0 ? pop_address(instruction) : pop_value();
    }
    if (about.immediate == Immediate::shuffle) {
      step.operands[count] = constant(ValueType::v128, instruction.constant);
    } else if (about.immediate != Immediate::none && about.immediate != Immediate::address) {
      step.operands[count] = number(instruction.lane);
    }
    if (!about.is_store()) return produce(step, about.result);
    emit({.opcode = step.opcode,
          .operands = {step.operands[1], step.operands[2]},
          .result = step.operands[0]});
  }

  void lower_select() {
    Step step{.opcode = Opcode::select};
    for (size_t i = 3; i-- > 0;) step.operands[i] = pop_value();
    step.type = step.operands[0].type;
    produce(step, step.type);
  }

  void lower_bulk(const Instruction& instruction, size_t arguments,
                  ValueType result = ValueType::none) {
    Step step{.opcode = instruction.opcode,
              .operands = {number(instruction.index), number(instruction.table)}};
    if (info(step.opcode).has(OpcodeFlags::atomic)) {
      step = {.opcode = any_atomic,
              .operands = {number(instruction.offset), number(static_cast<uint32_t>(step.opcode))}};
    }
    emit_in_place(step, arguments, {&result, result == ValueType::none ? 0U : 1U});
  }

  void lower_fixed_type(const Instruction& instruction) {
    const OpcodeInfo& about = info(instruction.opcode);
    if (about.has(OpcodeFlags::constant)) return push(constant(about.result, instruction.constant));
    if (is_bulk(instruction.opcode))
      return lower_bulk(instruction, about.operand_count(), about.result);
    if (instruction.opcode != Opcode::ref_func) return lower_operator(instruction);
    push(constant(ValueType::i64, {pointer(&instance_.function(instruction.index)).bits}));
  }

  void lower(const Instruction& instruction) {
    const uint32_t index = instruction.index;
    position_ = instruction.position;
    switch (as_contextual(instruction.opcode)) {
      case ContextualOpcode::nop:
        return;
      case ContextualOpcode::unreachable:
        reachable_ = false;
        return emit({.opcode = Opcode::unreachable});
      case ContextualOpcode::block:
        open(Opcode::block, instruction.block);
        return;
      case ContextualOpcode::loop:
        return bind(open(Opcode::loop, instruction.block).label);
      case ContextualOpcode::if_: {
        const Step test = pop_condition();
        Block& block = open(Opcode::if_, instruction.block);
        block.else_label = new_label();
        return branch(test, false, *block.else_label);
      }
      case ContextualOpcode::else_:
        return lower_else();
      case ContextualOpcode::end:
        return lower_end();
      case ContextualOpcode::br:
        reachable_ = false;
        return leave(target(index), true);
      case ContextualOpcode::br_if:
        return lower_br_if(index);
      case ContextualOpcode::br_table:
        return lower_br_table(instruction);
      case ContextualOpcode::return_:
        reachable_ = false;
        return leave(blocks_.front(), true);
      case ContextualOpcode::call:
      case ContextualOpcode::call_indirect:
      case ContextualOpcode::return_call:
      case ContextualOpcode::return_call_indirect:
        return lower_call(instruction);
      case ContextualOpcode::throw_:
        return lower_throw(instruction, module_.type_of_tag(index).parameters.size());
      case ContextualOpcode::throw_ref:
        return lower_throw(instruction, 1);
      case ContextualOpcode::try_table:
        return lower_try_table(instruction);
      case ContextualOpcode::drop:
        pop();
        return seal();
      case ContextualOpcode::select:
      case ContextualOpcode::select_typed:
        return lower_select();
      case ContextualOpcode::local_get:
        return get_local(index);
      case ContextualOpcode::local_set:
        return set_local(index);
      case ContextualOpcode::local_tee:
        set_local(index);
        return push(locals_[index]);
      case ContextualOpcode::global_get: {
        const Operand from = global(index);
        if (!instance_.global(index).is_mutable) {
          return push(constant(from.type, instance_.global(index).value));
        }
        return produce({.opcode = copy, .type = from.type, .operands = {from}}, from.type);
      }
      case ContextualOpcode::global_set:
        if (instance_.clears_frames() && global(index).place == Place::stack_pointer) {
          return lower_bulk(instruction, 1);
        }
        return emit_copy(pop_value(), global(index));
      case ContextualOpcode::ref_null:
        return push(constant(held_as(instruction.type), {}));
      case ContextualOpcode::ref_is_null:
        if (stack_.back().value.type == ValueType::v128) {
          produce({.opcode = Opcode::v128_any_true, .operands = {pop_value()}}, ValueType::i32);
          return produce({.opcode = Opcode::i32_eqz, .operands = {pop_value()}}, ValueType::i32);
        }
        return produce({.opcode = Opcode::i64_eqz, .operands = {pop_value()}}, ValueType::i32);
      case ContextualOpcode::table_get:
        return lower_bulk(instruction, 1, module_.tables[instruction.table].element);
      case ContextualOpcode::table_set:
        return lower_bulk(instruction, 2);
      case ContextualOpcode::table_grow:
        return lower_bulk(instruction, 2, ValueType::i32);
      case ContextualOpcode::table_fill:
        return lower_bulk(instruction, 3);
      case ContextualOpcode::other:
        return lower_fixed_type(instruction);
    }
  }

  Instance& instance_;
  const Module& module_;
  const FunctionType& type_;
  std::vector<Operand> locals_;
  std::vector<Block> blocks_;
  std::vector<uint32_t> stubs_;  ///< The label of the latest br_table stub for each depth.
  bool reachable_ = true;
  bool catches_to_return_ = false;
  Written written_;
  std::vector<bool> read_unwritten_;
};

}  // namespace

Routine lower(Instance& instance, uint32_t function) { return Lowering(instance, function).take(); }

}  // namespace ferry::interpreter
