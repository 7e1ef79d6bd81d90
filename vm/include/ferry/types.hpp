// WebAssembly's values, their types, and traps.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry::inline v2 {

/// The numbers are those of the binary format.
enum class ValueType : uint8_t {
  none = 0x40,
  exnref = 0x69,
  externref = 0x6f,
  funcref = 0x70,
  v128 = 0x7b,
  f64 = 0x7c,
  f32 = 0x7d,
  i64 = 0x7e,
  i32 = 0x7f,
};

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

/// Such as "i32".
std::string_view to_string(ValueType type);
/// Such as "(i32, i32) -> f32" or "() -> ()".
std::string to_string(const FunctionType& type);

/// Why a call ended without a result.
enum class Trap : uint8_t {
  none,
  unreachable,
  memory_out_of_bounds,
  table_out_of_bounds,
  undefined_element,      ///< call_indirect past the end of the table.
  uninitialized_element,  ///< call_indirect of a null entry.
  indirect_call_type_mismatch,
  integer_divide_by_zero,
  integer_overflow,
  invalid_conversion_to_integer,
  call_stack_exhausted,  ///< The limit on call depth, or on the VM's own stack.
  c_stack_overflow,      ///< The guest's stack in linear memory is full.
  interrupted,
  exit,          ///< The program asked to end.
  host_error,    ///< A host function failed.
  null_pointer,  ///< An access to the lowest page, in a module from `ferry cc`.
  /// The program has thrown an exception that a caller may yet catch. Only a call that a host
  /// function makes ends so, and that function passes the exception on by returning this.
  exception,
  uncaught_exception,   ///< An exception has left the outermost call.
  null_exception,       ///< throw_ref of a null reference.
  too_many_exceptions,  ///< There is no more room for the payloads of large exceptions.
  unaligned_atomic,
  unshared_wait,  ///< A wait on a memory that is not shared.
};

}  // namespace ferry::inline v2
