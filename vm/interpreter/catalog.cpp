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
  // Places are the low bits of a key, so such shapes follow the one that has none.
  const Shape first(shape.opcode(), {}, Place::none, shape.type());
  const std::span<const Shape> keys = catalog_of(shape).keys;
  const auto begin = std::ranges::lower_bound(keys, first.bits, {}, &Shape::bits);
  return {begin, std::ranges::find_if(begin, keys.end(), [&](Shape other) {
            return other.opcode() != first.opcode() || other.type() != first.type();
          })};
}

Handler find_handler(Shape shape) {
  const Catalog<Shape>& catalog = catalog_of(shape);
  const auto found = std::ranges::lower_bound(catalog.keys, shape.bits, {}, &Shape::bits);
  if (found == catalog.keys.end() || *found != shape) {
    return shape.result() == Place::accumulator ? find_handler(shape.with_result(Place::both))
                                                : nullptr;
  }
  return catalog.handlers[found - catalog.keys.begin()];
}

}  // namespace ferry::interpreter
