// The shapes of SIMD operators: one each, from slots to a slot, and more for arithmetic.
#include "vm/interpreter/catalog_builder.hpp"

namespace ferry::interpreter {
namespace {

using enum Opcode;
using enum Place;

constexpr List<Shape> list_shapes() {
  List<Shape> shapes;
  for (size_t i = 0; i < opcode_count; ++i) {
    const auto opcode = static_cast<Opcode>(i);
    const OpcodeInfo& about = info(opcode);
    if (!about.is_simd() || opcode == v128_const) continue;
    Places operands{};
    const size_t count = about.operand_count();
    std::fill_n(operands.begin(), count, slot);
    if (about.immediate != Immediate::none && about.immediate != Immediate::address) {
      operands[count] = constant;
    }
    if (about.is_store()) {
      shapes.add({opcode, {operands[1], operands[2]}, at_slot});
      continue;
    }
    if (about.is_load()) operands[0] = at_slot;
    shapes.add({opcode, operands, about.result == ValueType::v128 ? slot : both});
  }
  shapes.add({v128_load, {at_accumulator}, slot});
  shapes.add({v128_store, {slot}, at_accumulator});
  for (const Opcode opcode :
       {i32x4_add, f32x4_add, f32x4_sub, f32x4_mul, f64x2_add, f64x2_sub, f64x2_mul}) {
    for (const Place second : {constant, at_slot, at_accumulator}) {
      shapes.add({opcode, {slot, second}, slot});
    }
  }
  return shapes;
}

}  // namespace

constinit const Catalog<Shape> vector_catalog = CatalogOf<list_shapes>::value;

}  // namespace ferry::interpreter
