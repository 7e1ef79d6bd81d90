// Which shapes have a handler, and which rows of steps have one handler for them all.
#pragma once

#include <array>
#include <span>

#include "vm/interpreter/dispatch.hpp"
#include "vm/interpreter/shape.hpp"

namespace ferry::interpreter {

inline constexpr size_t max_fused = 4;

/// A short row ends in Shape(), which is that of `unreachable` and never fused.
using Row = std::array<Shape, max_fused>;

/// The keys are sorted.
template <typename Key>
struct Catalog {
  std::span<const Key> keys;
  const Handler* handlers;
};

/// Each opcode has a shape that reads slots and gives its result to a slot, if to nothing else.
extern const Catalog<Shape> scalar_catalog;
extern const Catalog<Shape> vector_catalog;
extern const Catalog<Row> fused_catalog;

/// Those of the same opcode and type as `shape`.
std::span<const Shape> shapes_like(Shape shape);
/// Null if there is none. That of a result in the accumulator may write its slot all the same.
Handler find_handler(Shape shape);

}  // namespace ferry::interpreter
