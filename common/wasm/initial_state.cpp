// A module's globals, tables and memory just after instantiation.
#include "common/wasm/initial_state.hpp"

#include <algorithm>

namespace ferry {
namespace {

/// The part of `target` that a segment of `size` items covers.
template <typename Item>
std::span<Item> place(std::span<Item> target, const ConstantExpression& offset, size_t size,
                      std::string_view what) {
  const uint64_t start = offset.value.low;
  if (start + size > target.size()) {
    fail("{} segment of size {} does not fit at {}: the end is at {}", what, size, start,
         target.size());
  }
  return target.subspan(static_cast<size_t>(start), size);
}

}  // namespace

std::vector<Value> initial_globals(const Module& module) {
  std::vector<Value> values;
  for (const Global& global : module.globals) values.push_back(global.initial.value().value);
  return values;
}

std::vector<std::vector<uint32_t>> initial_tables(const Module& module) {
  std::vector<std::vector<uint32_t>> tables;
  for (const TableType& type : module.tables) tables.emplace_back(type.limits.min, null_function);
  for (const ElementSegment& segment : module.elements) {
    if (segment.mode != SegmentMode::active) continue;
    const auto slots = place<uint32_t>(tables[segment.table], segment.offset,
                                       segment.entries.size(), "an element");
    std::ranges::transform(segment.entries, slots.begin(), [](const ConstantExpression& entry) {
      return entry.kind == ConstantExpression::Kind::function ? entry.index : null_function;
    });
  }
  return tables;
}

void write_initial_memory(const Module& module, std::span<uint8_t> memory) {
  for (const DataSegment& segment : module.data) {
    if (segment.mode != SegmentMode::active) continue;
    std::ranges::copy(segment.bytes,
                      place(memory, segment.offset, segment.bytes.size(), "a data").begin());
  }
}

}  // namespace ferry
