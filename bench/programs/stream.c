// Makes one call for each line of input, which gives its number of rounds. Prints the call's result
// and its microseconds.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static uint32_t mix(uint32_t state) { return (state ^ state >> 15) * 2654435761u + 1; }

// Each step waits for the last, so native code gains only a few times, and a server's call lasts
// for several of its scheduler's time slices.
static uint32_t scramble(uint32_t seed, int rounds) {
  uint32_t a = seed, b = seed + 1, c = seed + 2, d = seed + 3;
  for (int i = 0; i < rounds; ++i) a = mix(a), b = mix(b), c = mix(c), d = mix(d);
  return a ^ b ^ c ^ d;
}

static long long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(void) {
  volatile uint32_t seed = 1;
  for (int rounds = 0; scanf("%d", &rounds) == 1;) {
    const long long before = microseconds();
    const uint32_t result = scramble(seed, rounds);
    printf("%u %lld\n", result, microseconds() - before);
    fflush(stdout);
  }
  return 0;
}
