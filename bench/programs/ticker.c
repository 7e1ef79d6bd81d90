// ticker SEED START CALLS: a small program that makes one call at once, and then one in each second
// from the Unix time START on. It prints each result, and the call's time in microseconds.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static uint32_t cells[256];

uint32_t digest(uint32_t x, int rounds) {
  for (int i = 0; i < rounds; i++) x = (cells[i % 256] += x * 2654435761u + 1) ^ x >> 7;
  return x;
}

static int64_t microseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void sleep_until(int64_t time) {
  const int64_t left = time - microseconds(CLOCK_REALTIME);
  const struct timespec pause = {left / 1000000, (long)(left % 1000000 * 1000)};
  if (left > 0) nanosleep(&pause, NULL);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  uint32_t x = atoi(argv[1]);
  const int64_t start = atoll(argv[2]) * 1000000 + x * 2654435761u % 1000000;
  const int calls = atoi(argv[3]);
  for (int call = 0; call <= calls; call++) {
    cells[x % 256] ^= call;
    const int64_t before = microseconds(CLOCK_MONOTONIC);
    x = digest(x, 5000 + call % 7);
    printf("%u %d\n", x, (int)(microseconds(CLOCK_MONOTONIC) - before));
    sleep_until(start + (int64_t)call * 1000000);
  }
  // It stays connected, and idle, for a while.
  sleep_until(start + (int64_t)(calls + 5) * 1000000);
}
