// Makes the same call once a period, and prints the period and the microseconds of each. A call
// that overruns its period delays the next to the following one. usage: stream PERIODS PERIOD_MS
// ROUNDS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint32_t mix(uint32_t state) { return (state ^ state >> 15) * 2654435761u + 1; }

// Each step waits for the last, so native code gains only a few times, and a server's call lasts
// for several of its scheduler's time slices.
static uint32_t scramble(uint32_t seed, int rounds) {
  uint32_t a = seed, b = seed + 1, c = seed + 2, d = seed + 3;
  for (int i = 0; i < rounds; ++i) a = mix(a), b = mix(b), c = mix(c), d = mix(d);
  return a ^ b ^ c ^ d;
}

static int64_t microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const int64_t period = atoi(arguments[2]) * INT64_C(1000);
  const int64_t start = microseconds();
  const int64_t end = start + atoi(arguments[1]) * period;
  volatile uint32_t seed = 1;
  uint32_t first = 0;
  for (int64_t due = start; due < end;) {
    const int64_t before = microseconds();
    const uint32_t result = scramble(seed, atoi(arguments[3]));
    const int64_t after = microseconds();
    if (due == start) first = result;
    if (result != first) return 1;
    printf("%lld %lld\n", (long long)((due - start) / period), (long long)(after - before));
    due += ((after - due) / period + 1) * period;
    const struct timespec pause = {(due - after) / 1000000, (due - after) % 1000000 * 1000};
    nanosleep(&pause, NULL);
  }
  return 0;
}
