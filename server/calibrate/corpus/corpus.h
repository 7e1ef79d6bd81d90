// The kernels that `ferry calibrate` measures. Each is one parallel loop, whose work grows in
// proportion to the size, on arrays that are made for it.
#pragma once

#include <math.h>
#include <stdint.h>

// Each has the words that kernels.def asks for, and 4096 more.
typedef struct {
  const float* a;       // From 0 to 1.
  const float* b;       // Likewise.
  const uint32_t* key;  // Any bits.
  float* out;
} Arrays;

// Runs its loop `passes` times.
typedef void Kernel(Arrays data, int n, int passes);

#define KERNEL(name, family, work, data) Kernel name;
#include "kernels.def"
#undef KERNEL

// Starts a kernel's definition. `n` is the side of its problem.
#define DEFINE(name)                                                                              \
  static inline void name##_pass(const float* restrict a, const float* restrict b,                \
                                 const uint32_t* restrict key, float* restrict out, int n);       \
  void name(Arrays data, int n, int passes) {                                                     \
    for (int pass = 0; pass < passes; pass++) name##_pass(data.a, data.b, data.key, data.out, n); \
  }                                                                                               \
  static inline void name##_pass(const float* restrict a, const float* restrict b,                \
                                 const uint32_t* restrict key, float* restrict out, int n)

static inline uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352dU;
  x = (x ^ x >> 15) * 0x846ca68bU;
  return x ^ x >> 16;
}
