// What the functions of one unit refer to, and the text of C types and calls.
//
// Generated names: fnN is function N. For the canonical type N, tN is its C type, rN its results
// where there are several, eN its entry, stubN its stub and gN its gate.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "translator/c/unit_writer.hpp"

namespace ferry {

struct UnitSymbols {
  using Names = std::span<const std::string>;

  const UnitWriter& writer;
  std::set<uint32_t> defined;
  /// Tiny functions of other units, which this one has only to inline them.
  std::set<uint32_t> copied = {};
  /// For each function that is called through a link, the link's number.
  std::map<uint32_t, uint32_t> links = {};
  /// The canonical types whose stubs are used.
  std::set<uint32_t> stubs = {};
  /// The canonical types whose entries are used.
  std::set<uint32_t> entries = {};
  /// The constants that are written with HIDDEN, starting with those of the operators.
  std::set<std::pair<ValueType, uint64_t>> hidden = {{ValueType::i32, 0},
                                                     {ValueType::i64, 0},
                                                     {ValueType::f32, Value::of(-0.0F).low},
                                                     {ValueType::f64, Value::of(-0.0).low}};

  const Module& module() const { return writer.module(); }
  uint32_t type_of(uint32_t function) const {
    return module().canonical_types[module().functions[function].type_index];
  }

  std::string result_type(uint32_t type) const;
  /// Its parameters are `t` and then `vN`.
  std::string signature(std::string_view name, uint32_t type) const;
  /// Statements that give the results of `call` to `targets`.
  std::string assign(Names targets, std::string_view call, uint32_t type) const;
  /// A statement that returns `results`.
  std::string leave(Names results, uint32_t type) const;
};

/// The values of these types in an array that has two words for each.
std::vector<std::string> values_in(std::string_view array, std::span<const ValueType> types);

/// Each of `items` after a comma.
std::string after_commas(UnitSymbols::Names items);

}  // namespace ferry
