// Turns a list of shapes, or of rows of shapes, into a catalog with a handler for each.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "vm/interpreter/catalog.hpp"
#include "vm/interpreter/control_steps.hpp"

namespace ferry::interpreter {

/// Exists only while compiling.
template <typename Key, size_t capacity = 1500>
struct List {
  Key items[capacity] = {};
  size_t size = 0;

  constexpr void add(const Key& key) { items[size++] = key; }
  constexpr const Key* begin() const { return items; }
  constexpr const Key* end() const { return items + size; }
};

template <Row shapes, size_t... i>
constexpr Handler handler_of_row(std::index_sequence<i...>) {
  return handler<row<shapes[i]...>>;
}

/// `list` is a function that gives a List, in any order and perhaps with repeats.
template <auto list>
class CatalogOf {
  static constexpr auto listed = [] {
    auto keys = list();
    std::sort(keys.items, keys.items + keys.size);
    keys.size = static_cast<size_t>(std::unique(keys.items, keys.items + keys.size) - keys.items);
    return keys;
  }();
  using Key = std::remove_cvref_t<decltype(listed.items[0])>;

  template <Key key>
  static constexpr Handler instantiate() {
    if constexpr (std::is_same_v<Key, Shape>) {
      return handler<row<key>>;
    } else {
      constexpr size_t length = std::find(key.begin(), key.end(), Shape()) - key.begin();
      return handler_of_row<key>(std::make_index_sequence<length>());
    }
  }

  template <size_t... i>
  static constexpr auto tabulate(std::index_sequence<i...>) {
    return std::pair{std::array<Key, sizeof...(i)>{listed.items[i]...},
                     std::array<Handler, sizeof...(i)>{instantiate<listed.items[i]>()...}};
  }
  static constexpr auto table = tabulate(std::make_index_sequence<listed.size>());

 public:
  static constexpr Catalog<Key> value{table.first, table.second.data()};
};

}  // namespace ferry::interpreter
