// The operand stack of a function that is being lowered, and the steps that keep its values.
//
// 1. Every height of the operand stack has a home: a slot in the frame.
// 2. Pushing a local or a constant, and adding a constant, emit nothing. The entry stays lazy until
//    a step reads it, its local is overwritten, a block begins or it sinks too deep.
// 3. At a label, every value is at home.
// 4. Only the latest step may be changed, and only if no label follows it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "vm/interpreter/routine.hpp"

namespace ferry::interpreter {

inline Operand in_slot(ValueType type, uint32_t slot) {
  return {.place = Place::slot, .type = held_as(type), .slot = slot};
}
inline Operand number(uint32_t value) { return {.place = Place::constant, .bits = value}; }
inline Operand pointer(const void* address) {
  return {.place = Place::pointer, .bits = reinterpret_cast<uintptr_t>(address)};
}

class OperandStack {
 protected:
  /// Bounds the search for entries that a write to a local would spoil.
  static constexpr size_t lazy_depth = 16;

  struct Entry {
    Operand value;        ///< A slot or a constant.
    uint32_t addend = 0;  ///< Still to be added to an i32 in a slot.
    uint32_t home = 0;
  };

  uint32_t next_home() const {
    return stack_.empty() ? temporaries_ : stack_.back().home + slot_size(stack_.back().value.type);
  }

  void push(Operand value, uint32_t addend = 0) {
    if (stack_.size() >= lazy_depth) bring_home(stack_[stack_.size() - lazy_depth]);
    const uint32_t home = next_home();
    if (value.place == Place::constant) value.slot = home;
    stack_.push_back({value, addend, home});
  }

  void push_at_home(std::span<const ValueType> types) {
    for (const ValueType type : types) push(in_slot(type, next_home()));
  }

  Operand constant(ValueType type, Value value) {
    if (type != ValueType::v128) return {.place = Place::constant, .type = type, .bits = value.low};
    routine_.vectors.push_back(value);
    return {.place = Place::constant, .type = type, .bits = routine_.vectors.size() - 1};
  }

  Entry pop() {
    Entry entry = stack_.back();
    stack_.pop_back();
    entry.value.last_use = in_home_slot(entry);
    return entry;
  }

  Operand pop_value() {
    if (stack_.back().addend != 0) bring_home(stack_.back());
    return pop().value;
  }

  static bool in_home_slot(const Entry& entry) {
    return entry.value.place == Place::slot && entry.value.slot == entry.home;
  }

  /// The latest step, if `value` is its result and is read no more.
  Step* producer_of(const Operand& value) {
    if (!value.last_use || routine_.steps.size() == sealed_) return nullptr;
    Step& step = routine_.steps.back();
    return step.result.place == Place::slot && step.result.slot == value.slot ? &step : nullptr;
  }

  void move(const Entry& entry, uint32_t slot) {
    const Operand result = in_slot(entry.value.type, slot);
    if (entry.addend != 0) {
      emit({.opcode = Opcode::i32_add,
            .operands = {entry.value, number(entry.addend)},
            .result = result});
    } else if (Step* producer = producer_of(entry.value)) {
      producer->result = result;
    } else if (entry.value.place != Place::slot || entry.value.slot != slot) {
      emit_copy(entry.value, result);
    }
  }

  void bring_home(Entry& entry) {
    if (in_home_slot(entry) && entry.addend == 0) return;
    entry.value.last_use = in_home_slot(entry);
    move(entry, entry.home);
    entry = {in_slot(entry.value.type, entry.home), 0, entry.home};
  }

  std::span<Entry> top(size_t count) {
    return std::span(stack_).last(std::min(count, stack_.size()));
  }
  void bring_home(size_t count) {
    for (Entry& entry : top(count)) bring_home(entry);
  }

  void emit(const Step& step) {
    Step& added = routine_.steps.emplace_back(step);
    if (added.position == 0) added.position = position_;
  }
  void emit_copy(const Operand& from, const Operand& to) {
    emit({.opcode = copy, .type = from.type, .operands = {from}, .result = to});
  }
  void seal() { sealed_ = routine_.steps.size(); }

  /// Emits a step whose result is the new top of the stack.
  void produce(Step step, ValueType type) {
    push(in_slot(type, next_home()));
    step.result = stack_.back().value;
    emit(step);
  }

  /// Emits a step that finds its arguments side by side in the frame and leaves its results there.
  void emit_in_place(Step step, size_t arguments, std::span<const ValueType> results) {
    bring_home(arguments);
    stack_.resize(stack_.size() - arguments);
    step.result = in_slot(ValueType::i32, next_home());
    emit(step);
    seal();
    push_at_home(results);
  }

  /// Moves values down to `slot` and on. With `last_use`, no other path follows that needs them.
  void move_top(size_t count, uint32_t slot, bool last_use) {
    // They may overwrite the first locals, which a later value might still read.
    if (count > 1) bring_home(count);
    for (Entry entry : top(count)) {
      entry.value.last_use = last_use && count == 1 && in_home_slot(entry);
      move(entry, slot);
      slot += slot_size(entry.value.type);
    }
  }

  Routine routine_;
  uint32_t temporaries_ = 0;  ///< Where they begin in the frame.
  std::vector<Entry> stack_;
  size_t sealed_ = 0;      ///< The steps before this one stay as they are.
  uint32_t position_ = 0;  ///< Of the present instruction.
};

}  // namespace ferry::interpreter
