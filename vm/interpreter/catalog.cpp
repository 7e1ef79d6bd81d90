// Looks up shapes and their handlers.
#include "vm/interpreter/catalog.hpp"

#include <algorithm>

namespace ferry::interpreter {
namespace {

const Catalog<Shape>& catalog_of(Shape shape) {
  return info(shape.opcode()).is_simd() ? vector_catalog : scalar_catalog;
}

template <typename Key>
Handler find(const Catalog<Key>& catalog, const Key& key) {
  const auto found = std::ranges::lower_bound(catalog.keys, key);
  if (found == catalog.keys.end() || *found != key) return nullptr;
  return catalog.handlers[found - catalog.keys.begin()];
}

}  // namespace

std::span<const Shape> shapes_like(Shape shape) {
  const auto kind = [](Shape other) {
    return Shape(other.opcode(), {}, Place::none, other.type());
  };
  return std::ranges::equal_range(catalog_of(shape).keys, kind(shape), {}, kind);
}

Handler find_handler(Shape shape) { return find(catalog_of(shape), shape); }
Handler find_handler(const Row& row) { return find(fused_catalog, row); }

}  // namespace ferry::interpreter
