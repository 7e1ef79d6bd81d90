// What each SIMD operator computes, lane by lane.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "vm/interpreter/operators.hpp"

namespace ferry::interpreter {

template <typename T>
struct LanesOf {
  typedef T Type __attribute__((vector_size(16)));
};
/// The compilers turn a loop over these, once unrolled, back into vector instructions.
template <typename T>
using Lanes = typename LanesOf<T>::Type;
using Vector = Lanes<uint64_t>;

template <typename T>
inline constexpr size_t lane_count = sizeof(Vector) / sizeof(T);

/// A number fills the low lanes.
template <typename T>
Lanes<T> lanes(auto bits) {
  if constexpr (std::is_arithmetic_v<decltype(bits)>) {
    return reinterpret_cast<Lanes<T>>(Vector{static_cast<uint64_t>(bits), 0});
  } else {
    return reinterpret_cast<Lanes<T>>(bits);
  }
}

/// The vector whose lane `i` is `lane(i)`.
template <typename T>
[[gnu::always_inline]] inline Vector build(auto lane) {
  Lanes<T> values{};
#pragma GCC unroll 16
  for (size_t i = 0; i < lane_count<T>; ++i) values[i] = static_cast<T>(lane(i));
  return reinterpret_cast<Vector>(values);
}

template <typename T>
Vector replace_lane(Vector vector, auto value, uint32_t lane) {
  auto values = lanes<T>(vector);
  values[lane] = static_cast<T>(value);
  return reinterpret_cast<Vector>(values);
}

template <typename T>
T saturate(int32_t value) {
  return static_cast<T>(
      std::clamp<int32_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

template <typename T>
bool all_true(Vector vector) {
  const auto zero = reinterpret_cast<Vector>(lanes<T>(vector) == 0);
  return (zero[0] | zero[1]) == 0;
}

template <typename T>
uint32_t sign_bits(Vector vector) {
  const auto values = lanes<T>(vector);
  uint32_t bits = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < lane_count<T>; ++i) bits |= uint32_t{values[i] < 0} << i;
  return bits;
}

inline Vector shuffle(Vector a, Vector b, Vector indices) {
  std::array<uint8_t, 2 * sizeof(Vector)> table;
  std::memcpy(table.data(), &a, sizeof a);
  std::memcpy(table.data() + sizeof a, &b, sizeof b);
  const auto from = lanes<uint8_t>(indices);
  return build<uint8_t>([&](size_t i) { return table[from[i]]; });
}

// `value` gives lane `i` of the result from the operands' lanes `x` and `y`, which are of type In.
#define FERRY_LANES(name, Out, In, value)                                \
  FERRY_OPERATOR(name, [&] {                                             \
    [[maybe_unused]] const auto x = lanes<In>(a);                        \
    [[maybe_unused]] const auto y = lanes<In>(b);                        \
    return build<Out>([&]([[maybe_unused]] size_t i) { return value; }); \
  }())
// The scalar operator of that name, in each lane.
#define FERRY_EACH(name, T, scalar) \
  FERRY_LANES(name, T, T, Operator<Opcode::scalar>::apply(x[i], y[i], 0))
#define FERRY_MASK(name, Out, In, relation) FERRY_LANES(name, Out, In, x[i] relation y[i] ? -1 : 0)

// The operators that every shape of integer has. Sums and products wrap in unsigned lanes.
#define FERRY_INTEGER_LANES(shape, S, U)                                \
  FERRY_OPERATOR(shape##_splat, build<U>([&](size_t) { return a; }))    \
  FERRY_OPERATOR(shape##_replace_lane, replace_lane<U>(a, b, c))        \
  FERRY_OPERATOR(shape##_all_true, all_true<U>(a))                      \
  FERRY_OPERATOR(shape##_bitmask, sign_bits<S>(a))                      \
  FERRY_MASK(shape##_eq, S, S, ==)                                      \
  FERRY_MASK(shape##_ne, S, S, !=)                                      \
  FERRY_MASK(shape##_lt_s, S, S, <)                                     \
  FERRY_MASK(shape##_gt_s, S, S, >)                                     \
  FERRY_MASK(shape##_le_s, S, S, <=)                                    \
  FERRY_MASK(shape##_ge_s, S, S, >=)                                    \
  FERRY_LANES(shape##_abs, U, U, as_signed(x[i]) < 0 ? 0 - x[i] : x[i]) \
  FERRY_LANES(shape##_neg, U, U, 0 - x[i])                              \
  FERRY_LANES(shape##_add, U, U, x[i] + y[i])                           \
  FERRY_LANES(shape##_sub, U, U, x[i] - y[i])                           \
  FERRY_LANES(shape##_shl, U, U, x[i] << shift_count(x[i], b))          \
  FERRY_LANES(shape##_shr_s, S, S, x[i] >> shift_count(x[i], b))        \
  FERRY_LANES(shape##_shr_u, U, U, x[i] >> shift_count(x[i], b))

// Those of lanes up to 32 bits.
#define FERRY_ORDERED_LANES(shape, S, U)                      \
  FERRY_MASK(shape##_lt_u, S, U, <)                           \
  FERRY_MASK(shape##_gt_u, S, U, >)                           \
  FERRY_MASK(shape##_le_u, S, U, <=)                          \
  FERRY_MASK(shape##_ge_u, S, U, >=)                          \
  FERRY_LANES(shape##_min_s, S, S, x[i] < y[i] ? x[i] : y[i]) \
  FERRY_LANES(shape##_min_u, U, U, x[i] < y[i] ? x[i] : y[i]) \
  FERRY_LANES(shape##_max_s, S, S, x[i] > y[i] ? x[i] : y[i]) \
  FERRY_LANES(shape##_max_u, U, U, x[i] > y[i] ? x[i] : y[i])

// Those of lanes up to 16 bits, whose wider shape has lanes of type W.
#define FERRY_SMALL_LANES(shape, wide, sign, T, W)                         \
  FERRY_OPERATOR(shape##_extract_lane_##sign, lanes<T>(a)[b])              \
  FERRY_LANES(shape##_add_sat_##sign, T, T, saturate<T>(x[i] + y[i]))      \
  FERRY_LANES(shape##_sub_sat_##sign, T, T, saturate<T>(x[i] - y[i]))      \
  FERRY_LANES(shape##_narrow_##wide##_##sign, T, W,                        \
              saturate<T>((i < lane_count<W> ? x : y)[i % lane_count<W>])) \
  FERRY_LANES(wide##_extadd_pairwise_##shape##_##sign, W, T, x[2 * i] + x[2 * i + 1])

// Those that widen half of the lanes, from T to W.
#define FERRY_WIDENING(wide, shape, load, sign, W, T)                          \
  FERRY_LANES(v128_##load##_##sign, W, T, x[i])                                \
  FERRY_LANES(wide##_extend_low_##shape##_##sign, W, T, x[i])                  \
  FERRY_LANES(wide##_extend_high_##shape##_##sign, W, T, x[i + lane_count<W>]) \
  FERRY_LANES(wide##_extmul_low_##shape##_##sign, W, T, W{x[i]} * W{y[i]})     \
  FERRY_LANES(wide##_extmul_high_##shape##_##sign, W, T,                       \
              W{x[i + lane_count<W>]} * W{y[i + lane_count<W>]})

#define FERRY_FLOAT_LANES(shape, scalar, F, S)                       \
  FERRY_OPERATOR(shape##_splat, build<F>([&](size_t) { return a; })) \
  FERRY_OPERATOR(shape##_extract_lane, lanes<F>(a)[b])               \
  FERRY_OPERATOR(shape##_replace_lane, replace_lane<F>(a, b, c))     \
  FERRY_MASK(shape##_eq, S, F, ==)                                   \
  FERRY_MASK(shape##_ne, S, F, !=)                                   \
  FERRY_MASK(shape##_lt, S, F, <)                                    \
  FERRY_MASK(shape##_gt, S, F, >)                                    \
  FERRY_MASK(shape##_le, S, F, <=)                                   \
  FERRY_MASK(shape##_ge, S, F, >=)                                   \
  FERRY_EACH(shape##_abs, F, scalar##_abs)                           \
  FERRY_EACH(shape##_neg, F, scalar##_neg)                           \
  FERRY_EACH(shape##_ceil, F, scalar##_ceil)                         \
  FERRY_EACH(shape##_floor, F, scalar##_floor)                       \
  FERRY_EACH(shape##_trunc, F, scalar##_trunc)                       \
  FERRY_EACH(shape##_nearest, F, scalar##_nearest)                   \
  FERRY_EACH(shape##_sqrt, F, scalar##_sqrt)                         \
  FERRY_EACH(shape##_add, F, scalar##_add)                           \
  FERRY_EACH(shape##_sub, F, scalar##_sub)                           \
  FERRY_EACH(shape##_mul, F, scalar##_mul)                           \
  FERRY_EACH(shape##_div, F, scalar##_div)                           \
  FERRY_EACH(shape##_min, F, scalar##_min)                           \
  FERRY_EACH(shape##_max, F, scalar##_max)                           \
  FERRY_LANES(shape##_pmin, F, F, y[i] < x[i] ? y[i] : x[i])         \
  FERRY_LANES(shape##_pmax, F, F, x[i] < y[i] ? y[i] : x[i])

#define FERRY_LANE_ACCESS(bits, U)                                             \
  FERRY_OPERATOR(v128_load##bits##_splat, build<U>([&](size_t) { return a; })) \
  FERRY_OPERATOR(v128_load##bits##_lane, replace_lane<U>(b, a, c))             \
  FERRY_OPERATOR(v128_store##bits##_lane, lanes<U>(a)[b])

FERRY_INTEGER_LANES(i8x16, int8_t, uint8_t)
FERRY_INTEGER_LANES(i16x8, int16_t, uint16_t)
FERRY_INTEGER_LANES(i32x4, int32_t, uint32_t)
FERRY_INTEGER_LANES(i64x2, int64_t, uint64_t)
FERRY_ORDERED_LANES(i8x16, int8_t, uint8_t)
FERRY_ORDERED_LANES(i16x8, int16_t, uint16_t)
FERRY_ORDERED_LANES(i32x4, int32_t, uint32_t)
FERRY_SMALL_LANES(i8x16, i16x8, s, int8_t, int16_t)
FERRY_SMALL_LANES(i8x16, i16x8, u, uint8_t, int16_t)
FERRY_SMALL_LANES(i16x8, i32x4, s, int16_t, int32_t)
FERRY_SMALL_LANES(i16x8, i32x4, u, uint16_t, int32_t)
FERRY_WIDENING(i16x8, i8x16, load8x8, s, int16_t, int8_t)
FERRY_WIDENING(i16x8, i8x16, load8x8, u, uint16_t, uint8_t)
FERRY_WIDENING(i32x4, i16x8, load16x4, s, int32_t, int16_t)
FERRY_WIDENING(i32x4, i16x8, load16x4, u, uint32_t, uint16_t)
FERRY_WIDENING(i64x2, i32x4, load32x2, s, int64_t, int32_t)
FERRY_WIDENING(i64x2, i32x4, load32x2, u, uint64_t, uint32_t)
FERRY_FLOAT_LANES(f32x4, f32, float, int32_t)
FERRY_FLOAT_LANES(f64x2, f64, double, int64_t)
FERRY_LANE_ACCESS(8, uint8_t)
FERRY_LANE_ACCESS(16, uint16_t)
FERRY_LANE_ACCESS(32, uint32_t)
FERRY_LANE_ACCESS(64, uint64_t)

FERRY_OPERATOR(v128_load32_zero, lanes<uint64_t>(a))
FERRY_OPERATOR(v128_load64_zero, lanes<uint64_t>(a))
FERRY_OPERATOR(v128_not, ~a)
FERRY_OPERATOR(v128_and, (a & b))
FERRY_OPERATOR(v128_andnot, (a & ~b))
FERRY_OPERATOR(v128_or, a | b)
FERRY_OPERATOR(v128_xor, a ^ b)
FERRY_OPERATOR(v128_bitselect, (a & c) | (b & ~c))
FERRY_OPERATOR(v128_any_true, (a[0] | a[1]) != 0)
FERRY_OPERATOR(i8x16_shuffle, shuffle(a, b, c))
FERRY_OPERATOR(i32x4_extract_lane, lanes<uint32_t>(a)[b])
FERRY_OPERATOR(i64x2_extract_lane, lanes<uint64_t>(a)[b])
FERRY_LANES(i8x16_swizzle, uint8_t, uint8_t, y[i] < lane_count<uint8_t> ? x[y[i]] : 0)
FERRY_LANES(i8x16_popcnt, uint8_t, uint8_t, std::popcount(x[i]))
FERRY_LANES(i8x16_avgr_u, uint8_t, uint8_t, (x[i] + y[i] + 1) >> 1)
FERRY_LANES(i16x8_avgr_u, uint16_t, uint16_t, (x[i] + y[i] + 1) >> 1)
FERRY_LANES(i16x8_mul, int16_t, int16_t, x[i] * y[i])
FERRY_LANES(i32x4_mul, uint32_t, uint32_t, x[i] * y[i])
FERRY_LANES(i64x2_mul, uint64_t, uint64_t, x[i] * y[i])
FERRY_LANES(i16x8_q15mulr_sat_s, int16_t, int16_t, saturate<int16_t>((x[i] * y[i] + 0x4000) >> 15))
FERRY_LANES(i32x4_dot_i16x8_s, uint32_t, int16_t,
            static_cast<uint32_t>(x[2 * i] * y[2 * i]) + x[2 * i + 1] * y[2 * i + 1])
FERRY_LANES(i32x4_trunc_sat_f32x4_s, int32_t, float, truncate_saturating<int32_t>(x[i]))
FERRY_LANES(i32x4_trunc_sat_f32x4_u, uint32_t, float, truncate_saturating<uint32_t>(x[i]))
FERRY_LANES(i32x4_trunc_sat_f64x2_s_zero, int32_t, double,
            i < lane_count<double> ? truncate_saturating<int32_t>(x[i]) : 0)
FERRY_LANES(i32x4_trunc_sat_f64x2_u_zero, uint32_t, double,
            i < lane_count<double> ? truncate_saturating<uint32_t>(x[i]) : 0)
FERRY_LANES(f32x4_convert_i32x4_s, float, int32_t, x[i])
FERRY_LANES(f32x4_convert_i32x4_u, float, uint32_t, x[i])
FERRY_LANES(f64x2_convert_low_i32x4_s, double, int32_t, x[i])
FERRY_LANES(f64x2_convert_low_i32x4_u, double, uint32_t, x[i])
FERRY_LANES(f32x4_demote_f64x2_zero, float, double, i < lane_count<double> ? x[i] : 0)
FERRY_LANES(f64x2_promote_low_f32x4, double, float, x[i])

}  // namespace ferry::interpreter
