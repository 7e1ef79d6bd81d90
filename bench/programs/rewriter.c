// The worst case for tracking: between calls that read all of a large block, main rewrites it.
// Prints the seconds of the rewriting, and then waits for the end of its input.
// usage: rewriter MEBIBYTES ROUNDS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

uint32_t checksum(const uint32_t* words, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) sum += words[i];
  return sum;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  int count = atoi(argv[1]) << 18;
  uint32_t* words = calloc(count, sizeof *words);
  if (!words) return 1;
  for (int i = 0; i < count; i++) words[i] = (uint32_t)i * 2654435761u;
  double seconds = 0;
  for (int left = atoi(argv[2]); left > 0; left--) {
    uint32_t x = checksum(words, count);
    // A local checksum leaves the block in the cache, so an offloaded one must too.
    for (int i = 0; i < count; i += 16) x += words[i];
    double start = now();
    for (int i = 0; i < count; i++) words[i] = x = (x ^ x >> 13) * 2654435761u + words[i];
    seconds += now() - start;
  }
  printf("%f\n", seconds);
  fflush(stdout);
  getchar();
  free(words);
}
