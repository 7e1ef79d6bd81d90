// Looks up shapes and their handlers.
#include "vm/interpreter/catalog.hpp"

#include <algorithm>

namespace ferry::interpreter {
namespace {

const Catalog<Shape>& catalog_of(Shape shape) {
  return info(shape.opcode()).is_simd() ? vector_catalog : scalar_catalog;
}

}  // namespace

std::span<const Shape> shapes_like(Shape shape) {
  const auto kind = [](Shape other) {
    return Shape(other.opcode(), {}, Place::none, other.type());
  };
  return std::ranges::equal_range(catalog_of(shape).keys, kind(shape), {}, kind);
}

Handler find_handler(Shape shape) {
  const Catalog<Shape>& catalog = catalog_of(shape);
  const auto found = std::ranges::lower_bound(catalog.keys, shape);
  if (found == catalog.keys.end() || *found != shape) {
    return shape.result() == Place::accumulator ? find_handler(shape.with_result(Place::both))
                                                : nullptr;
  }
  return catalog.handlers[found - catalog.keys.begin()];
}

}  // namespace ferry::interpreter
