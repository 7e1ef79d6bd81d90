// The table and segment instructions, for compiled code to call.
#include "server/runner/tables.hpp"

#include <algorithm>
#include <cstring>

#include "common/wasm/initial_state.hpp"
#include "common/wasm/limits.hpp"

namespace ferry {
namespace {

using References = std::vector<uint64_t>;

Trap fill(References& table, uint64_t first, uint64_t value, uint64_t count) {
  if (first + count > table.size()) return Trap::table_out_of_bounds;
  std::fill_n(table.data() + first, count, value);
  return Trap::none;
}

Trap copy(References& table, uint64_t to, const References& source, uint64_t from, uint64_t count) {
  if (to + count > table.size() || from + count > source.size()) return Trap::table_out_of_bounds;
  if (count != 0) std::memmove(&table[to], &source[from], count * sizeof(uint64_t));
  return Trap::none;
}

Trap get(const References& table, uint64_t element, uint64_t& result) {
  if (element >= table.size()) return Trap::table_out_of_bounds;
  result = table[element];
  return Trap::none;
}

}  // namespace

Tables::Tables(const Module& module) : module_(module) {
  for (const std::vector<uint32_t>& functions : initial_tables(module)) {
    References& table = tables_.emplace_back();
    for (const uint32_t index : functions) table.push_back(index == null_function ? 0 : index + 1);
  }
  for (const ElementSegment& segment : module.elements) {
    References& references = elements_.emplace_back();
    if (segment.mode != SegmentMode::passive) continue;
    for (const ConstantExpression& entry : segment.entries) {
      references.push_back(entry.kind == ConstantExpression::Kind::function ? entry.index + 1 : 0);
    }
  }
  for (const DataSegment& segment : module.data) {
    data_.push_back(segment.mode == SegmentMode::passive ? segment.bytes : segment.bytes.first(0));
  }
}

Trap Tables::perform(FerryService service, uint32_t index, uint32_t table, uint64_t* words) {
  // No table here can hold an exnref.
  if (table < tables_.size() && module_.tables[table].element == ValueType::exnref) {
    return Trap::host_error;
  }
  switch (service) {
    case FERRY_TABLE_GET:
      return get(tables_[table], words[0], words[0]);
    case FERRY_TABLE_SET:
      return fill(tables_[table], words[0], words[1], 1);
    case FERRY_TABLE_FILL:
      return fill(tables_[table], words[0], words[1], words[2]);
    case FERRY_TABLE_COPY:
      return copy(tables_[table], words[0], tables_[index], words[1], words[2]);
    case FERRY_TABLE_INIT:
      return copy(tables_[table], words[0], elements_[index], words[1], words[2]);
    case FERRY_TABLE_SIZE:
      words[0] = tables_[table].size();
      return Trap::none;
    case FERRY_TABLE_GROW:
      words[0] = grow(table, words[1], words[0]);
      return Trap::none;
    case FERRY_ELEM_DROP:
      elements_[index].clear();
      return Trap::none;
    case FERRY_DATA_DROP:
      data_[index] = {};
      return Trap::none;
    default:
      return Trap::host_error;
  }
}

uint32_t Tables::grow(uint32_t table, uint64_t delta, uint64_t fill) {
  const size_t size = tables_[table].size();
  const uint32_t most = module_.tables[table].limits.max.value_or(UINT32_MAX);
  if (size + delta > std::min(most, module_limits::table_elements)) return UINT32_MAX;
  tables_[table].resize(size + delta, fill);
  return static_cast<uint32_t>(size);
}

Trap Tables::resolve(uint32_t table, uint32_t element, const FunctionType& type,
                     uint32_t& function) const {
  if (table >= tables_.size() || element >= tables_[table].size()) return Trap::undefined_element;
  const uint64_t reference = tables_[table][element];
  if (reference == 0) return Trap::uninitialized_element;
  function = static_cast<uint32_t>(reference - 1);
  return function < module_.functions.size() && module_.type_of(function) == type
             ? Trap::none
             : Trap::indirect_call_type_mismatch;
}

}  // namespace ferry
