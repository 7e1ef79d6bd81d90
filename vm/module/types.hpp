// WebAssembly's types and values.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry {

inline constexpr uint32_t page_size = 65536;
inline constexpr uint32_t max_memory_pages = 65536;

/// The numbers are those of the binary format.
enum class ValueType : uint8_t {
  none = 0x40,
  externref = 0x6f,
  funcref = 0x70,
  v128 = 0x7b,
  f64 = 0x7c,
  f32 = 0x7d,
  i64 = 0x7e,
  i32 = 0x7f,
};

constexpr bool is_reference(ValueType type) {
  return type == ValueType::funcref || type == ValueType::externref;
}

/// The bits of a value of any type, narrow ones zero-extended. A null reference is all zeroes.
struct Value {
  uint64_t low = 0;
  uint64_t high = 0;

  /// T is an integer or floating-point type of 32 or 64 bits.
  template <typename T>
  static constexpr Value of(T number) {
    return {std::bit_cast<Bits<T>>(number), 0};
  }
  template <typename T>
  constexpr T as() const {
    return std::bit_cast<T>(static_cast<Bits<T>>(low));
  }
  bool operator==(const Value&) const = default;

 private:
  template <typename T>
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
};

/// The type that holds T, an integer or floating-point type of 32 or 64 bits.
template <typename T>
  requires(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8))
inline constexpr ValueType value_type_of =
    std::is_integral_v<T> ? (sizeof(T) == 4 ? ValueType::i32 : ValueType::i64)
                          : (sizeof(T) == 4 ? ValueType::f32 : ValueType::f64);

struct FunctionType {
  std::vector<ValueType> parameters;
  std::vector<ValueType> results;
  bool operator==(const FunctionType&) const = default;
};

/// In pages for a memory, in elements for a table.
struct Limits {
  uint32_t min = 0;
  std::optional<uint32_t> max;
};

struct TableType {
  ValueType element = ValueType::funcref;
  Limits limits;
};

/// What is imported or exported. The numbers are those of the binary format.
enum class ExternalKind : uint8_t { function, table, memory, global };

std::string_view to_string(ValueType type);
std::string_view to_string(ExternalKind kind);
/// Such as "(i32, f64)".
std::string to_string(std::span<const ValueType> types);
/// Such as "(i32, i32) -> f32" or "() -> ()".
std::string to_string(const FunctionType& type);

}  // namespace ferry
