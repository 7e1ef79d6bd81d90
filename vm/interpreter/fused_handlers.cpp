// The rows of steps that compiled code is full of, each run by one handler.
//
// A row is worth its hundred bytes if it is an idiom of many programs. A result that a row gives
// to `both` also suits a step that needs only the accumulator.
#include "vm/interpreter/catalog_builder.hpp"

namespace ferry::interpreter {
namespace {

using enum Opcode;
using enum Place;
using Rows = List<Row>;

constexpr Place held = accumulator;

/// The shapes that may stand at one position of a row.
struct Any : List<Shape, 40> {
  constexpr Any(Shape shape) { add(shape); }
  constexpr Any(std::initializer_list<Any> groups) {
    for (const Any& group : groups) {
      for (const Shape shape : group) add(shape);
    }
  }
};

/// Adds every row that takes one shape from each position.
constexpr void fuse(Rows& rows, std::span<const Any> positions, Row row = {}, size_t next = 0) {
  if (next == positions.size()) return rows.add(row);
  for (const Shape shape : positions[next]) {
    row[next] = shape;
    fuse(rows, positions, row, next + 1);
  }
}
constexpr void fuse(Rows& rows, std::initializer_list<Any> positions) {
  fuse(rows, {positions.begin(), positions.size()});
}

constexpr Shape value(Opcode opcode, Place first, Place second = none) {
  return {opcode, {first, second}, both};
}
/// A value that only the next step reads.
constexpr Shape passing(Opcode opcode, Place first, Place second = none) {
  return {opcode, {first, second}, held};
}
constexpr Shape test(Opcode opcode, Place first, Place second = none) {
  return {opcode, {first, second}, branch_if};
}

constexpr Shape advance = value(i32_add, slot, constant);
constexpr Shape sum = value(i32_add, slot, slot);
constexpr Shape add_more = value(i32_add, held, slot);
constexpr Shape scale = value(i32_shl, slot, constant);
constexpr Shape mask = value(i32_and, held, constant);
constexpr Shape move{copy, {slot}, slot};
constexpr Shape set{copy, {constant}, slot};
constexpr Shape keep{copy, {held}, slot};
constexpr Shape load = value(i32_load, at_slot);
constexpr Shape follow = value(i32_load, at_accumulator);
constexpr Shape load_byte = value(i32_load8_u, at_slot);
constexpr Shape follow_byte = value(i32_load8_u, at_accumulator);
constexpr Shape store_held{i32_store, {held}, at_slot};
constexpr Shape store_slot{i32_store, {slot}, at_slot};
constexpr Shape jump{br, {}, branch_if};
constexpr Shape leave{return_, {}, none};
constexpr Shape invoke{call, {pointer}, slot};
constexpr Shape choose{Opcode::select, {slot, slot, held}, both};
constexpr Shape not_zero{i32_eqz, {held}, branch_unless};

constexpr Any zero_test{test(i32_eqz, held), not_zero};
constexpr Any loop_test{not_zero, test(i32_ne, held, constant), test(i32_ne, held, slot)};
constexpr Any constant_test{zero_test, test(i32_eq, held, constant), test(i32_ne, held, constant)};
constexpr Any range_test{test(i32_lt_u, held, constant), test(i32_gt_u, held, constant),
                         test(i32_le_u, held, constant), test(i32_ge_u, held, constant)};
constexpr Any slot_test{test(i32_eq, held, slot),   test(i32_ne, held, slot),
                        test(i32_lt_u, held, slot), test(i32_gt_u, held, slot),
                        test(i32_le_u, held, slot), test(i32_ge_u, held, slot),
                        test(i32_lt_s, held, slot), test(i32_gt_s, held, slot)};

constexpr void add_control(Rows& rows) {
  fuse(rows, {advance, {constant_test, range_test, slot_test}});
  fuse(rows, {{advance, sum}, advance, loop_test});
  fuse(rows, {advance, advance, advance, loop_test});
  fuse(rows, {{add_more, move, store_held}, advance, loop_test});
  fuse(rows, {sum, sum, advance, loop_test});
  fuse(rows, {advance,
              advance,
              {test(i32_gt_u, held, constant), test(i32_lt_u, held, slot),
               test(i32_lt_s, held, slot), test(i32_eqz, held)}});
  fuse(rows, {scale, add_more, {test(i32_lt_u, held, slot), test(i32_ge_u, held, slot)}});
  fuse(rows, {{advance, load_byte}, Shape{br_table, {held, constant}, none}});
  fuse(rows, {{advance, move, test(i32_eq, held, slot)}, {load, load_byte}, zero_test});
  fuse(rows, {store_slot, move, not_zero});
  fuse(rows, {{test(i32_eqz, slot), Shape{i32_eqz, {slot}, branch_unless}}, {advance, load, set}});
  fuse(rows, {{move, set}, move, jump});
  fuse(rows, {{set, advance}, advance, invoke});
  fuse(rows, {{load, follow}, {constant_test, slot_test}});
  fuse(rows, {{load_byte, follow_byte}, {constant_test, test(i32_eq, held, slot)}});
  fuse(rows, {{mask, value(i32_and, slot, constant)}, {constant_test, range_test}});
  fuse(rows, {advance, mask, range_test});
  fuse(rows, {{move, keep},
              {zero_test, Shape{i32_eqz, {slot}, branch_unless}, test(i32_ne, slot, constant),
               test(i32_ne, slot, slot), test(i32_lt_u, slot, slot), test(i32_lt_s, slot, slot)}});
  fuse(rows, {zero_test, {move, advance, load}});
  fuse(rows, {{move, set, advance, store_held, store_slot}, {jump, leave, invoke}});
  fuse(rows, {{sum, add_more, load}, {leave, invoke}});
  fuse(rows, {{move, advance}, move, invoke});
  fuse(rows, {{move, advance}, move, move, invoke});
  fuse(rows, {value(copy, stack_pointer), value(i32_add, held, constant),
              Shape{copy, {held}, stack_pointer}});
  fuse(rows, {advance, Shape{copy, {held}, stack_pointer}});
}

constexpr void add_integers(Rows& rows) {
  const Any plain{advance, sum, move, set, load};
  fuse(rows, {{plain, add_more, keep, follow, store_held, store_slot}, plain});
  fuse(rows, {{advance, move, load}, {keep, store_held, store_slot}});
  fuse(rows, {advance, advance, advance});
  fuse(rows, {move, move, move});

  // Addresses.
  const Any follows{follow, follow_byte, value(i32_load16_s, at_accumulator),
                    value(i32_load16_u, at_accumulator), value(i64_load, at_accumulator)};
  fuse(rows, {{advance, sum, add_more, load}, follows});
  fuse(rows, {{sum, add_more}, Shape{i32_store, {slot}, at_accumulator}});
  fuse(rows, {{scale, value(i32_shl, held, constant), value(i32_mul, slot, constant)}, add_more});
  fuse(rows, {{scale, value(i32_shl, held, constant)}, add_more, follow});
  fuse(rows, {load, {follow, follow_byte}, zero_test});
  fuse(rows, {{load_byte, follow_byte}, {sum, advance, load_byte}});

  // Copies and counters in memory.
  fuse(rows, {value(i64_load, at_slot), Shape{i64_store, {held}, at_slot}});
  const Shape read_wide = passing(i64_load, at_slot);
  const Shape write_wide{i64_store, {held}, at_slot};
  const Shape fill_wide{i64_store, {slot}, at_slot};
  fuse(rows, {read_wide, write_wide, read_wide, write_wide});
  fuse(rows, {fill_wide, fill_wide});
  fuse(rows, {fill_wide, fill_wide, fill_wide, fill_wide});
  fuse(rows, {store_slot, store_slot});
  fuse(rows, {{add_more, mask},
              {Shape{i32_store8, {held}, at_slot}, Shape{i32_store16, {held}, at_slot}}});
  fuse(rows, {load_byte, Shape{i32_store8, {held}, at_slot}});
  fuse(rows, {{value(i32_add, constant, at_slot), value(i32_add, constant, at_accumulator), sum,
               add_more, choose, follow},
              store_held});

  // Arithmetic and bits.
  const Shape multiply = value(i32_mul, held, slot);
  const Any shift{value(i32_shr_u, slot, constant), value(i32_shr_u, held, constant)};
  const Any combine{value(i32_xor, held, slot), value(i32_or, held, slot),
                    value(i32_and, held, slot)};
  fuse(rows, {{add_more, multiply, mask, follow, load, value(i32_add, held, at_slot)}, add_more});
  fuse(rows, {{load, mask, value(i32_sub, slot, held), value(i32_load16_s, at_slot),
               value(i32_load16_u, at_slot)},
              multiply});
  fuse(rows, {{load, load_byte, follow_byte}, value(i32_sub, slot, held)});
  fuse(rows, {{shift, combine, advance}, mask});
  fuse(rows, {{shift, scale, value(i32_shl, held, constant), value(i32_rotl, slot, constant), mask},
              combine});
  fuse(rows, {mask, {shift, value(i32_xor, held, constant)}});
  fuse(rows, {{value(i64_shr_u, held, constant), value(i64_shl, held, constant)},
              {value(i64_xor, held, slot), value(i64_or, held, slot)}});
  for (const Opcode comparison : {i32_eq, i32_lt_s, i32_gt_s, i32_lt_u, i32_gt_u}) {
    fuse(rows, {{passing(comparison, held, slot), passing(comparison, slot, slot)}, choose});
  }
  fuse(rows, {passing(i32_and, held, constant), choose});
  fuse(rows, {{passing(i32_lt_s, held, slot), passing(i32_gt_s, held, slot)}, choose, store_held});
  fuse(rows, {{passing(i32_gt_s, held, slot), passing(i32_eq, held, slot)},
              Shape{Opcode::select, {constant, slot, held}, both}});
  fuse(rows, {{sum, value(i32_mul, slot, constant), value(i32_mul, held, constant)},
              value(i32_add, held, constant)});
  fuse(rows, {{load_byte, follow_byte}, value(i32_sub, slot, held), multiply});
  fuse(rows, {{combine, value(i32_or, slot, slot), value(i32_xor, held, constant)}, combine});
  fuse(rows, {passing(i32_shr_u, slot, constant), value(i32_xor, held, slot), mask});
  fuse(rows, {passing(i32_shr_u, held, constant), mask, value(i32_xor, held, constant)});
  fuse(rows,
       {{value(i64_rotl, slot, constant), value(i64_add, slot, slot)}, value(i64_xor, held, slot)});
  fuse(rows, {value(i64_shr_u, held, constant), value(i32_wrap_i64, held)});
  // A quotient and its remainder.
  fuse(rows, {value(i32_div_u, slot, constant), passing(i32_mul, held, constant),
              value(i32_sub, slot, held)});
}

struct Floats {
  ValueType type;
  Opcode load, store, add, sub, mul, div;
};

constexpr void add_floats(Rows& rows, Floats is) {
  const Shape fetch = value(is.load, at_slot);
  const Shape fetch_there = value(is.load, at_accumulator);
  const Shape put{is.store, {held}, at_slot};
  const Shape put_there{is.store, {held}, at_accumulator};
  const Shape plus = value(is.add, held, slot);
  const Shape minus = value(is.sub, held, slot);
  const Shape from = value(is.sub, slot, held);
  const Shape times = value(is.mul, held, slot);
  const Shape times_constant = value(is.mul, held, constant);
  const Shape product = value(is.mul, slot, slot);
  const Shape square = value(is.mul, held, held);
  const Any times_memory{passing(is.mul, held, at_slot), passing(is.mul, held, at_accumulator)};
  const Any plus_memory{value(is.add, held, at_slot), value(is.add, held, at_accumulator)};
  const Any accumulate{plus, from};

  fuse(rows, {{advance, sum, add_more}, fetch_there});
  fuse(rows, {{advance, sum}, {times_memory, value(is.mul, constant, at_accumulator)}});
  fuse(rows,
       {{fetch, fetch_there},
        {times_memory, plus_memory, times, minus, from, fetch, sum, value(is.sub, held, at_slot)}});
  fuse(rows, {{times_memory, times, times_constant, product, square}, accumulate});
  fuse(rows, {{accumulate, minus}, {plus, times, square, product, fetch}});
  fuse(rows, {{product, times}, {product, times}});
  fuse(rows, {plus_memory, {plus_memory, times_constant}});
  fuse(rows, {{accumulate, plus_memory, times, times_constant, fetch, value(is.div, held, constant),
               value(is.div, held, slot)},
              put});
  fuse(rows, {{plus, times_constant}, put_there});
  fuse(rows, {put, {advance, sum, fetch}});
  fuse(rows, {{put, put_there}, advance, loop_test});

  const Shape shift{copy, {slot}, slot, is.type};
  fuse(rows, {shift, {shift, Shape{copy, {held}, slot, is.type}, advance, sum}});

  // Stencils, filters and distances.
  const Shape weigh = value(is.mul, slot, constant);
  const Shape gather = passing(is.add, held, at_accumulator);
  const Shape weigh_memory = value(is.mul, constant, at_slot);
  fuse(rows, {gather, gather, gather});
  fuse(rows, {passing(is.add, held, slot), passing(is.add, held, slot), plus});
  fuse(rows, {weigh, {weigh, plus, value(is.add, held, constant)}});
  fuse(rows, {weigh_memory, {weigh_memory, plus}});
  fuse(rows, {passing(is.load, at_slot), minus, square});

  // Updates in place.
  const Shape add_here = passing(is.add, held, at_slot);
  fuse(rows, {{gather, value(is.mul, constant, at_accumulator)}, put_there});
  fuse(rows, {{times_constant, passing(is.mul, held, at_accumulator)}, add_here, put});
  fuse(rows, {times_constant, gather, put_there});

  // Multiply and accumulate.
  fuse(rows, {fetch, times_memory, accumulate});
  fuse(rows, {times_memory, accumulate, put});
}

constexpr void add_double_loops(Rows& rows) {
  const Shape fetch = passing(f64_load, at_slot);
  const Shape put{f64_store, {held}, at_slot};
  const Any times_memory{passing(f64_mul, held, at_slot), passing(f64_mul, held, at_accumulator)};
  const Any accumulate{value(f64_add, held, slot), value(f64_sub, slot, held)};
  fuse(rows, {fetch, times_memory, accumulate, put});
  fuse(rows, {sum, passing(f64_load, at_accumulator), sum, passing(f64_mul, held, at_accumulator)});
  fuse(rows, {sum, sum, value(f64_load, at_accumulator)});

  const Shape weigh = passing(f64_mul, constant, at_slot);
  const Shape times_here = passing(f64_mul, held, at_slot);
  const Shape times_there = passing(f64_mul, held, at_accumulator);
  const Shape add_here = passing(f64_add, held, at_slot);
  const Shape add_there = passing(f64_add, held, at_accumulator);
  fuse(rows, {weigh, times_memory});
  fuse(rows, {{fetch, weigh}, sum, times_there});
  fuse(rows, {sum,
              {passing(f64_load, at_accumulator), passing(f64_mul, constant, at_accumulator)},
              times_here});
  fuse(rows, {{fetch, weigh}, times_here, add_here, put});
  fuse(rows, {{fetch, weigh}, times_here, add_there, Shape{f64_store, {held}, at_accumulator}});
  fuse(rows, {{add_here, value(f64_add, held, slot)}, put, advance});
  fuse(rows, {value(f64_add, slot, at_accumulator), add_there});
  fuse(rows, {add_there, passing(f64_mul, held, constant)});
}

constexpr Rows list_rows() {
  Rows rows;
  add_control(rows);
  add_integers(rows);
  add_floats(rows, {ValueType::f32, f32_load, f32_store, f32_add, f32_sub, f32_mul, f32_div});
  add_floats(rows, {ValueType::f64, f64_load, f64_store, f64_add, f64_sub, f64_mul, f64_div});
  add_double_loops(rows);
  return rows;
}

}  // namespace

constinit const Catalog<Row> fused_catalog = CatalogOf<list_rows>::value;

}  // namespace ferry::interpreter
