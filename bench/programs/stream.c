// Makes the same call once a period, and prints the period and the microseconds of each. A call
// that overruns its period delays the next to the following one. usage: stream PERIODS PERIOD_MS
// ROUNDS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint32_t counts[256];

static uint32_t histogram(uint32_t state, int rounds) {
  for (int i = 0; i < 256; ++i) counts[i] = 0;
  for (int i = 0; i < rounds; ++i) ++counts[((state + (uint32_t)i) * 2654435761u) >> 24];
  for (int i = 0; i < 256; ++i) state = state * 31 + counts[i];
  return state;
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
    const uint32_t result = histogram(seed, atoi(arguments[3]));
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
