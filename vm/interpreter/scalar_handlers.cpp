// The shapes of every step but those of SIMD operators. Common operators get many, rare ones few.
#include "vm/interpreter/catalog_builder.hpp"

namespace ferry::interpreter {
namespace {

using enum Opcode;
using enum Place;
using Shapes = List<Shape>;

constexpr Place held = accumulator;

constexpr bool among(Opcode opcode, std::initializer_list<Opcode> opcodes) {
  return std::ranges::find(opcodes, opcode) != opcodes.end();
}

constexpr bool is_float_arithmetic(Opcode opcode) {
  return (opcode >= f32_add && opcode <= f32_div) || (opcode >= f64_add && opcode <= f64_div);
}

constexpr bool is_rare(Opcode opcode) {
  return among(opcode, {i32_clz,           i32_ctz,           i32_popcnt,        i64_clz,
                        i64_ctz,           i64_popcnt,        i32_rotr,          i64_rotr,
                        i64_div_s,         i64_rem_s,         i64_extend8_s,     i64_extend16_s,
                        f32_convert_i64_s, f32_convert_i64_u, f64_convert_i64_u, i64_load8_s,
                        i64_load16_s,      i64_load16_u,      i64_store8,        i64_store16}) ||
         (opcode >= f32_ceil && opcode <= f32_nearest) ||
         (opcode >= f64_ceil && opcode <= f64_nearest) ||
         (opcode >= f32_min && opcode <= f32_copysign) ||
         (opcode >= f64_min && opcode <= f64_copysign) ||
         (opcode >= i64_trunc_f32_s && opcode <= i64_trunc_f64_u) || opcode >= i64_trunc_sat_f32_s;
}

/// Whether sparing its result a slot is worth a second set of handlers.
constexpr bool is_common(Opcode opcode) {
  return among(opcode, {i32_load, i32_load8_u, i32_add, i32_and, i32_shl, i32_shr_u, f32_load,
                        f32_mul, f64_load, f64_add, f64_sub, f64_mul});
}

constexpr void add_value(Shapes& shapes, Opcode opcode, std::initializer_list<Places> forms,
                         ValueType type = ValueType::i32) {
  for (const Places& operands : forms) {
    shapes.add({opcode, operands, both, type});
    if (is_common(opcode)) shapes.add({opcode, operands, held, type});
  }
}

constexpr void add_test(Shapes& shapes, Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  const bool unary = about.operand_count() == 1;
  // The others branch on failure by testing the opposite.
  const bool both_ways = unary || opcode == i32_and || (opcode >= f32_lt && opcode <= f32_ge) ||
                         (opcode >= f64_lt && opcode <= f64_ge);
  for (const Place first : {slot, held}) {
    for (const Place second : {slot, constant}) {
      const Places operands{first, unary ? none : second};
      shapes.add({opcode, operands, branch_if});
      if (both_ways) shapes.add({opcode, operands, branch_unless});
      shapes.add({opcode, operands, both});
    }
  }
}

constexpr void add_store(Shapes& shapes, Opcode opcode) {
  shapes.add({opcode, {slot}, at_slot});
  if (is_rare(opcode)) return;
  shapes.add({opcode, {held}, at_slot});
  shapes.add({opcode, {slot}, at_accumulator});
  if (opcode == f32_store || opcode == f64_store) {
    shapes.add({opcode, {held}, at_accumulator});
  }
  shapes.add({opcode, {constant}, at_slot});
  shapes.add({opcode, {constant}, at_accumulator});
  shapes.add({opcode, {slot}, at_constant});
  shapes.add({opcode, {held}, at_constant});
}

constexpr void add_operator(Shapes& shapes, Opcode opcode) {
  const OpcodeInfo& about = info(opcode);
  if (about.is_store()) return add_store(shapes, opcode);
  if (is_comparison(opcode)) return add_test(shapes, opcode);
  const bool unary = about.operand_count() == 1;
  if (is_rare(opcode)) {
    return shapes.add({opcode, {about.is_load() ? at_slot : slot, unary ? none : slot}, both});
  }
  if (about.is_load())
    return add_value(shapes, opcode, {{at_slot}, {at_accumulator}, {at_constant}});
  if (unary) return add_value(shapes, opcode, {{slot}, {held}});

  add_value(shapes, opcode, {{slot, slot}, {slot, constant}, {held, slot}, {held, constant}});
  if (!about.has(OpcodeFlags::commutes)) add_value(shapes, opcode, {{slot, held}});
  if (among(opcode, {i32_sub, i32_shl, f32_sub, f32_div, f64_sub, f64_div})) {
    add_value(shapes, opcode, {{constant, slot}, {constant, held}});
  }
  if (among(opcode, {f32_mul, f64_mul})) add_value(shapes, opcode, {{held, held}});
  if (is_float_arithmetic(opcode) || among(opcode, {i32_add, i32_sub, i32_mul})) {
    add_value(shapes, opcode, {{held, at_slot}, {slot, at_slot}, {slot, at_accumulator}});
  }
  if (is_float_arithmetic(opcode)) add_value(shapes, opcode, {{held, at_accumulator}});
  if (among(opcode, {i32_add, f32_mul, f64_mul})) {
    add_value(shapes, opcode, {{constant, at_slot}, {constant, at_accumulator}});
  }
  if (opcode == i32_and) add_test(shapes, opcode);
}

constexpr void add_copies_and_selects(Shapes& shapes, ValueType type) {
  for (const Place from : {slot, constant}) shapes.add({copy, {from}, slot, type});
  shapes.add({copy, {slot}, global, type});
  shapes.add({copy, {slot}, thread_global, type});
  shapes.add({copy, {thread_global}, type == ValueType::v128 ? slot : both, type});
  if (type == ValueType::v128) {
    shapes.add({copy, {global}, slot, type});
    shapes.add({Opcode::select, {slot, slot, slot}, slot, type});
    return;
  }
  shapes.add({copy, {held}, slot, type});
  shapes.add({copy, {held}, global, type});
  add_value(shapes, copy, {{global}}, type);
  add_value(shapes, Opcode::select, {{slot, slot, slot}, {slot, slot, held}}, type);
  add_value(shapes, Opcode::select, {{constant, slot, held}, {slot, constant, held}}, type);
}

constexpr Shapes list_shapes() {
  Shapes shapes;
  shapes.add({unreachable, {}, none});
  shapes.add({br, {}, branch_if});
  shapes.add({return_, {}, none});
  shapes.add({call, {pointer}, slot});
  shapes.add({return_call, {pointer}, none});
  shapes.add({return_call_indirect, {slot, pointer, pointer}, none});
  shapes.add({throw_, {constant}, slot});
  shapes.add({throw_ref, {constant}, slot});
  for (const Place index : {slot, held}) {
    shapes.add({br_table, {index, constant}, none});
    shapes.add({call_indirect, {index, pointer, pointer}, slot});
    shapes.add({copy, {index}, stack_pointer});
  }
  add_value(shapes, copy, {{stack_pointer}});
  add_value(shapes, Opcode::select,
            {{constant, constant, held},
             {constant, slot, slot},
             {slot, constant, slot},
             {held, slot, slot},
             {slot, held, slot},
             {constant, held, slot}});
  for (const ValueType type :
       {ValueType::i32, ValueType::i64, ValueType::f32, ValueType::f64, ValueType::v128}) {
    add_copies_and_selects(shapes, type);
  }
  for (size_t i = 0; i < opcode_count; ++i) {
    const auto opcode = static_cast<Opcode>(i);
    if (info(opcode).has(OpcodeFlags::atomic) && opcode != any_atomic) continue;
    if (is_bulk(opcode)) {
      shapes.add({opcode, {constant, constant}, slot});
    } else if (has_fixed_type(opcode) && info(opcode).operand_count() != 0 &&
               !info(opcode).is_simd()) {
      add_operator(shapes, opcode);
    }
  }
  return shapes;
}

}  // namespace

constinit const Catalog<Shape> scalar_catalog = CatalogOf<list_shapes>::value;

}  // namespace ferry::interpreter
