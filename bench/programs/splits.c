// Loops that suit a GPU from very well to hardly better than a CPU's cores, for splitting.
// usage: splits KERNEL COUNT CALLS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { window = 1 << 13, far = 256, segment = 1 << 13, capacity = 2048, items = 48 };

// Counts the bytes in which a pattern differs from each window of a text.
static inline uint8_t differences(const uint8_t* text, const uint8_t* pattern) {
  uint8_t count = 0;
  for (int i = 0; i < window; i++) count += text[i] != pattern[i];
  return count;
}

void near_windows(const uint8_t* restrict noise, uint8_t* restrict results, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) results[i] = differences(noise + i, noise + 1);
}

// The further apart the windows are, the worse a GPU reads them, while a CPU does not mind.
void far_windows(const uint8_t* restrict noise, uint8_t* restrict results, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) results[i] = differences(noise + i * far, noise + 1);
}

// Counts the numbers without a small factor in each segment. A core keeps a segment in its cache.
void sieve(const uint8_t* restrict noise, uint8_t* restrict results, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
    uint8_t struck[segment] = {0};
    for (uint32_t factor = 67; factor < 256; factor += 2) {
      for (uint32_t at = factor - 1 - ((uint32_t)i * segment + noise[0]) % factor; at < segment;
           at += factor) {
        struck[at] = 1;
      }
    }
    uint8_t left = 0;
    for (int at = 0; at < segment; at++) left += !struck[at];
    results[i] = left;
  }
}

// Solves many knapsack problems, each in a table of its own.
void knapsacks(const uint8_t* restrict noise, uint8_t* restrict results, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
    int16_t best[capacity] = {0}, with[capacity];
    for (int item = 0; item < items; item++) {
      int weight = 64 + item, value = noise[i + item];
      for (int room = 0; room < capacity - weight; room++) with[room] = best[room] + value;
      for (int room = weight; room < capacity; room++) {
        best[room] = with[room - weight] > best[room] ? with[room - weight] : best[room];
      }
    }
    results[i] = (uint8_t)best[capacity - 1];
  }
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  int count = atoi(argv[2]);
  size_t words = ((size_t)(strcmp(argv[1], "far_windows") == 0 ? far : 1) * count + window) / 4 + 1;
  uint32_t* noise = malloc(4 * words);
  uint8_t* results = calloc(count, 1);
  if (!noise || !results) return 1;
  for (uint32_t i = 0, state = 1; i < words; i++) {
    noise[i] = (state = state * 1664525 + 1013904223) >> 6 & 0x03030303;
  }
  for (int call = atoi(argv[3]); call > 0; call--) {
#define TRY(kernel) \
  if (strcmp(argv[1], #kernel) == 0) kernel((uint8_t*)noise, results, count)
    TRY(near_windows);
    TRY(far_windows);
    TRY(sieve);
    TRY(knapsacks);
  }
  uint32_t digest = 0;
  for (int i = 0; i < count; i++) digest = digest * 31 + results[i];
  printf("%08x\n", digest);
}
