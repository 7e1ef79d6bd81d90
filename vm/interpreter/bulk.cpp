// The instructions that work on tables, segments and ranges of memory.
#include <algorithm>
#include <cstring>

#include "common/base/assert.hpp"
#include "common/wasm/exception.hpp"
#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/execution.hpp"
#include "vm/runtime/thread.hpp"

namespace ferry::interpreter {
namespace {

constexpr uint32_t growth_failed = UINT32_MAX;

class Operands {
 public:
  explicit Operands(std::byte* slots) : slots_(slots) {}

  uint32_t operator[](size_t index) const { return read<uint32_t>(slot(index)); }
  Reference reference(size_t index) const { return read<Reference>(slot(index)); }
  Trap give(auto result) const {
    write(slots_, result);
    return Trap::none;
  }

 private:
  const std::byte* slot(size_t index) const { return slots_ + index * sizeof(Reference); }

  std::byte* slots_;
};

Trap fill_table(const Table& table, uint32_t first, Reference value, uint32_t count) {
  Reference* const elements = table.range(first, count);
  if (elements == nullptr) return Trap::table_out_of_bounds;
  std::fill_n(elements, count, value);
  return Trap::none;
}

/// Moves the C stack pointer, and fills the bytes that come into use with zeroes.
Trap clear_frame(Thread& thread, uint32_t pointer) {
  Memory& memory = thread.instance().memory();
  if (pointer < thread.stack_low() || pointer > memory.size()) return Trap::c_stack_overflow;
  const uint32_t before = thread.stack_pointer();
  if (pointer < before && before <= thread.instance().c_stack()->top) {
    uint8_t* const frame = memory.writable(pointer, before - pointer);
    if (frame != nullptr) std::memset(frame, 0, before - pointer);
  }
  thread.set_c_stack(thread.stack_low(), pointer);
  return Trap::none;
}

/// Turns the exnref that is the operand `index` into a table's element, which takes one slot less.
bool box_operand(std::byte* operands, size_t index) noexcept {
  std::byte* const slot = operands + index * sizeof(Reference);
  const std::optional<Reference> element = box_exception(read<Value>(slot));
  write(slot, element.value_or(0));
  write(slot + sizeof(Reference), read<uint32_t>(slot + sizeof(Value)));
  return element.has_value();
}

/// These changes are not rolled back.
Trap change_tables(Instance& instance, Opcode opcode, uint32_t index, uint32_t table, Operands in) {
  // A server never reads a passive segment, so it need not hear of a drop.
  if (opcode != Opcode::elem_drop && opcode != Opcode::data_drop) {
    instance.note_tables_modified();
    if (instance.tier() != nullptr) instance.tier()->forget_table();
  }
  switch (opcode) {
    case Opcode::table_set:
      return fill_table(instance.table(table), in[0], in.reference(1), 1);
    case Opcode::table_fill:
      return fill_table(instance.table(table), in[0], in.reference(1), in[2]);
    case Opcode::table_grow:
      return in.give(instance.table(table).grow(in[1], in.reference(0)).value_or(growth_failed));
    case Opcode::table_init:
      return instance.copy_elements(index, table, in[0], in[1], in[2]);
    case Opcode::table_copy: {
      Reference* const to = instance.table(table).range(in[0], in[2]);
      const Reference* const from = instance.table(index).range(in[1], in[2]);
      if (to == nullptr || from == nullptr) return Trap::table_out_of_bounds;
      std::memmove(to, from, in[2] * sizeof(Reference));
      return Trap::none;
    }
    case Opcode::elem_drop:
      instance.drop_elements(index);
      return Trap::none;
    default:
      FERRY_ASSERT(opcode == Opcode::data_drop);
      instance.drop_data(index);
      return Trap::none;
  }
}

}  // namespace

Trap run_bulk(Thread& thread, Opcode opcode, uint32_t index, uint32_t table, std::byte* operands) {
  const Operands in(operands);
  Instance& instance = thread.instance();
  Memory& memory = instance.memory();
  const auto holds_exceptions = [&] {
    return instance.module().tables[table].element == ValueType::exnref;
  };
  switch (opcode) {
    case Opcode::global_set:
      return clear_frame(thread, in[0]);
    case Opcode::memory_size:
      return in.give(memory.pages());
    case Opcode::memory_grow:
      return in.give(memory.grow(in[0]).value_or(growth_failed));
    case Opcode::memory_init:
      return instance.copy_data(index, in[0], in[1], in[2]);
    case Opcode::memory_copy: {
      const uint8_t* const from = memory.readable(in[1], in[2]);
      if (from == nullptr) return memory.trap_for(in[1], in[2]);
      uint8_t* const to = memory.writable(in[0], in[2]);
      if (to == nullptr) return memory.trap_for(in[0], in[2]);
      std::memmove(to, from, in[2]);
      return Trap::none;
    }
    case Opcode::memory_fill: {
      uint8_t* const to = memory.writable(in[0], in[2]);
      if (to == nullptr) return memory.trap_for(in[0], in[2]);
      std::memset(to, static_cast<uint8_t>(in[1]), in[2]);
      return Trap::none;
    }
    case Opcode::table_size:
      return in.give(instance.table(table).size());
    case Opcode::table_get: {
      const Reference* const element = instance.table(table).range(in[0], 1);
      if (element == nullptr) return Trap::table_out_of_bounds;
      return holds_exceptions() ? in.give(unbox_exception(*element)) : in.give(*element);
    }
    case Opcode::table_set:
    case Opcode::table_fill:
    case Opcode::table_grow:
      if (holds_exceptions() && !box_operand(operands, opcode == Opcode::table_grow ? 0 : 1)) {
        return Trap::too_many_exceptions;
      }
      [[fallthrough]];
    default: {
      const Trap trap = thread.begin_effect();
      return trap != Trap::none ? trap : change_tables(instance, opcode, index, table, in);
    }
  }
}

}  // namespace ferry::interpreter
