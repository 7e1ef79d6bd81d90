// What each operator on numbers computes. Integers arrive unsigned.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "common/wasm/opcode.hpp"
#include "common/wasm/trap.hpp"

namespace ferry::interpreter {

/// Has `apply` and, if it can trap, `check`. The result is converted to the opcode's type, so one
/// that only converts or copies needs no more than this.
template <Opcode>
struct Operator {
  static auto apply(auto a, auto, auto) { return a; }
};

#define FERRY_OPERANDS [[maybe_unused]] auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto c
#define FERRY_OPERATOR(name, ...)                             \
  template <>                                                 \
  struct Operator<Opcode::name> {                             \
    static auto apply(FERRY_OPERANDS) { return __VA_ARGS__; } \
  };
#define FERRY_CHECKED(name, trap, value)                \
  template <>                                           \
  struct Operator<Opcode::name> {                       \
    static Trap check(FERRY_OPERANDS) { return trap; }  \
    static auto apply(FERRY_OPERANDS) { return value; } \
  };
#define FERRY_INTEGER(name, value) \
  FERRY_OPERATOR(i32_##name, value) FERRY_OPERATOR(i64_##name, value)
#define FERRY_DIVISION(name, trap, value) \
  FERRY_CHECKED(i32_##name, trap, value) FERRY_CHECKED(i64_##name, trap, value)
#define FERRY_FLOAT(name, value) FERRY_OPERATOR(f32_##name, value) FERRY_OPERATOR(f64_##name, value)
#define FERRY_TRUNCATION(to, from, Integer)                                               \
  FERRY_CHECKED(to##_trunc_##from, check_truncation<Integer>(a), static_cast<Integer>(a)) \
  FERRY_OPERATOR(to##_trunc_sat_##from, truncate_saturating<Integer>(a))

template <typename T>
auto as_signed(T value) {
  return static_cast<std::make_signed_t<T>>(value);
}

template <typename T>
int shift_count(T, auto count) {
  return static_cast<int>(count % (8 * sizeof(T)));
}

Trap check_divisor(auto divisor) {
  return divisor == 0 ? Trap::integer_divide_by_zero : Trap::none;
}

template <typename T>
Trap check_quotient(T a, T b) {
  return b == -1 && a == std::numeric_limits<T>::min() ? Trap::integer_overflow : check_divisor(b);
}

/// Whether `value`, without its fraction, fits. The lowest integer and the one past the highest are
/// exact as floats.
template <typename Integer, typename Float>
bool fits(Float value) {
  constexpr auto lowest = static_cast<Float>(std::numeric_limits<Integer>::min());
  constexpr Integer half = std::numeric_limits<Integer>::max() / 2 + 1;
  constexpr Float past_highest = static_cast<Float>(half) * 2;
  return (value >= lowest || value > lowest - 1) && value < past_highest;
}

template <typename Integer>
Trap check_truncation(auto value) {
  if (fits<Integer>(value)) return Trap::none;
  return std::isnan(value) ? Trap::invalid_conversion_to_integer : Trap::integer_overflow;
}

template <typename Integer>
Integer truncate_saturating(auto value) {
  if (fits<Integer>(value)) return static_cast<Integer>(value);
  if (std::isnan(value)) return 0;
  return value < 0 ? std::numeric_limits<Integer>::min() : std::numeric_limits<Integer>::max();
}

template <typename Float>
Float minimum(Float a, Float b) {
  if (a == b) return std::signbit(a) ? a : b;
  return a < b ? a : b < a ? b : a + b;
}

template <typename Float>
Float maximum(Float a, Float b) {
  if (a == b) return std::signbit(a) ? b : a;
  return a > b ? a : b > a ? b : a + b;
}

/// Some implementations of rounding let a signalling NaN through.
auto quiet(auto value) { return std::isnan(value) ? value + value : value; }

template <typename T>
T choose(T a, T b, uint32_t condition) {
  return condition != 0 ? a : b;
}

FERRY_OPERATOR(select, choose(a, b, c))

FERRY_INTEGER(eqz, a == 0)
FERRY_INTEGER(eq, a == b)
FERRY_INTEGER(ne, a != b)
FERRY_INTEGER(lt_s, as_signed(a) < as_signed(b))
FERRY_INTEGER(lt_u, a < b)
FERRY_INTEGER(gt_s, as_signed(a) > as_signed(b))
FERRY_INTEGER(gt_u, a > b)
FERRY_INTEGER(le_s, as_signed(a) <= as_signed(b))
FERRY_INTEGER(le_u, a <= b)
FERRY_INTEGER(ge_s, as_signed(a) >= as_signed(b))
FERRY_INTEGER(ge_u, a >= b)
FERRY_INTEGER(clz, std::countl_zero(a))
FERRY_INTEGER(ctz, std::countr_zero(a))
FERRY_INTEGER(popcnt, std::popcount(a))
FERRY_INTEGER(add, a + b)
FERRY_INTEGER(sub, a - b)
FERRY_INTEGER(mul, (a * b))
FERRY_INTEGER(shl, a << shift_count(a, b))
FERRY_INTEGER(shr_s, as_signed(a) >> shift_count(a, b))
FERRY_INTEGER(shr_u, a >> shift_count(a, b))
FERRY_INTEGER(rotl, std::rotl(a, shift_count(a, b)))
FERRY_INTEGER(rotr, std::rotr(a, shift_count(a, b)))
FERRY_OPERATOR(i32_and, (a & b))
FERRY_OPERATOR(i64_and, (a & b))
FERRY_OPERATOR(i32_or, a | b)
FERRY_OPERATOR(i64_or, a | b)
FERRY_OPERATOR(i32_xor, a ^ b)
FERRY_OPERATOR(i64_xor, a ^ b)
FERRY_DIVISION(div_s, check_quotient(as_signed(a), as_signed(b)), as_signed(a) / as_signed(b))
FERRY_DIVISION(div_u, check_divisor(b), a / b)
FERRY_DIVISION(rem_s, check_divisor(b), as_signed(b) == -1 ? 0 : as_signed(a) % as_signed(b))
FERRY_DIVISION(rem_u, check_divisor(b), a % b)

FERRY_FLOAT(eq, a == b)
FERRY_FLOAT(ne, a != b)
FERRY_FLOAT(lt, a < b)
FERRY_FLOAT(gt, a > b)
FERRY_FLOAT(le, a <= b)
FERRY_FLOAT(ge, a >= b)
FERRY_FLOAT(abs, std::fabs(a))
FERRY_FLOAT(neg, -a)
FERRY_FLOAT(ceil, quiet(std::ceil(a)))
FERRY_FLOAT(floor, quiet(std::floor(a)))
FERRY_FLOAT(trunc, quiet(std::trunc(a)))
FERRY_FLOAT(nearest, quiet(std::rint(a)))
FERRY_FLOAT(sqrt, std::sqrt(a))
FERRY_FLOAT(add, a + b)
FERRY_FLOAT(sub, a - b)
FERRY_FLOAT(mul, (a * b))
FERRY_FLOAT(div, a / b)
FERRY_FLOAT(min, minimum(a, b))
FERRY_FLOAT(max, maximum(a, b))
FERRY_FLOAT(copysign, std::copysign(a, b))

FERRY_TRUNCATION(i32, f32_s, int32_t)
FERRY_TRUNCATION(i32, f32_u, uint32_t)
FERRY_TRUNCATION(i32, f64_s, int32_t)
FERRY_TRUNCATION(i32, f64_u, uint32_t)
FERRY_TRUNCATION(i64, f32_s, int64_t)
FERRY_TRUNCATION(i64, f32_u, uint64_t)
FERRY_TRUNCATION(i64, f64_s, int64_t)
FERRY_TRUNCATION(i64, f64_u, uint64_t)
FERRY_FLOAT(convert_i32_s, as_signed(a))
FERRY_FLOAT(convert_i64_s, as_signed(a))
FERRY_OPERATOR(i64_extend_i32_s, as_signed(a))
FERRY_INTEGER(extend8_s, static_cast<int8_t>(a))
FERRY_INTEGER(extend16_s, static_cast<int16_t>(a))
FERRY_OPERATOR(i64_extend32_s, static_cast<int32_t>(a))
FERRY_OPERATOR(i32_reinterpret_f32, std::bit_cast<uint32_t>(a))
FERRY_OPERATOR(i64_reinterpret_f64, std::bit_cast<uint64_t>(a))
FERRY_OPERATOR(f32_reinterpret_i32, std::bit_cast<float>(a))
FERRY_OPERATOR(f64_reinterpret_i64, std::bit_cast<double>(a))

// A narrow load's operand is the bytes that it read.
FERRY_INTEGER(load8_s, as_signed(a))
FERRY_INTEGER(load16_s, as_signed(a))
FERRY_OPERATOR(i64_load32_s, as_signed(a))

}  // namespace ferry::interpreter
