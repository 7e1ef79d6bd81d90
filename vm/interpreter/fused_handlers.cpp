// The rows of steps that compiled code is full of, each run by one handler.
#include "vm/interpreter/catalog_builder.hpp"

namespace ferry::interpreter {
namespace {

using enum Opcode;
using enum Place;

constexpr List<Row> list_rows() {
  List<Row> rows;
  const Shape advance{i32_add, {slot, constant}, both};
  rows.add({advance, advance});
  rows.add({advance, {i32_ne, {Place::accumulator, constant}, branch_if}});
  rows.add({advance, {i32_ne, {Place::accumulator, slot}, branch_if}});
  return rows;
}

}  // namespace

constinit const Catalog<Row> fused_catalog = CatalogOf<list_rows>::value;

}  // namespace ferry::interpreter
