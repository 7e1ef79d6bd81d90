// Seeded random numbers that are the same on every platform, which those of rand() are not.
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t state;
} Random;

// From `low` up to `high`, by Knuth's linear congruential generator.
static inline float uniform(Random* random, float low, float high) {
  random->state = random->state * 6364136223846793005u + 1442695040888963407u;
  return low + (high - low) * (float)(uint32_t)(random->state >> 40) / 0x1p24f;
}

// Roughly normal, with a deviation of one.
static inline float noise(Random* random) {
  const float first = uniform(random, -1, 1), second = uniform(random, -1, 1);
  return first + second + uniform(random, -1, 1);
}
