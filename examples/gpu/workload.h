// What the data-parallel examples share: sizes, made-up input, and a digest of the output.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline int size_argument(int argc, char** argv, int place, int usual, int most) {
  int size = argc > place ? atoi(argv[place]) : usual;
  if (size < 1 || size > most) {
    fprintf(stderr, "argument %d must be a number from 1 to %d\n", place, most);
    exit(2);
  }
  return size;
}

static inline void* zeroed_words(size_t count) {
  void* words = calloc(count, 4);
  if (!words) {
    fputs("out of memory\n", stderr);
    exit(1);
  }
  return words;
}

static inline float* random_floats(size_t count, uint32_t seed, float low, float high) {
  float* numbers = zeroed_words(count);
  for (size_t i = 0; i < count; i++) {
    seed = seed * 1664525u + 1013904223u;
    numbers[i] = low + (high - low) * (float)(seed >> 8) / 16777216.0f;
  }
  return numbers;
}

// Every bit counts in the digest. The mean shows whether other arithmetic comes close.
static inline void print_digest(const char* name, const float* numbers, size_t count) {
  uint32_t digest = 0;
  double sum = 0;
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    memcpy(&bits, &numbers[i], sizeof bits);
    digest = digest * 31 + bits;
    sum += numbers[i];
  }
  printf("%s: digest %08x, mean %.4f\n", name, digest, sum / (double)count);
}
