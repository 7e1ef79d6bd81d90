// Those of WebAssembly's types that the embedding API does not show.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "vm/include/ferry/types.hpp"

namespace ferry {

inline constexpr uint32_t page_size = 65536;
inline constexpr uint32_t max_memory_pages = 65536;

constexpr bool is_reference(ValueType type) {
  return type == ValueType::funcref || type == ValueType::externref || type == ValueType::exnref;
}

/// In pages for a memory, in elements for a table.
struct Limits {
  uint32_t min = 0;
  std::optional<uint32_t> max;
  bool shared = false;  ///< Only a memory with a maximum may be.
};

struct TableType {
  ValueType element = ValueType::funcref;
  Limits limits;
};

/// What is imported or exported. The numbers are those of the binary format.
enum class ExternalKind : uint8_t { function, table, memory, global, tag };

std::string_view to_string(ExternalKind kind);
/// Such as "(i32, f64)".
std::string to_string(std::span<const ValueType> types);

}  // namespace ferry
