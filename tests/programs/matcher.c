// Nearest-neighbour search: a 4 MiB library that never changes, a 256-byte query that always does.
// usage: matcher [QUERIES]
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, ENTRIES = 16384 };

static uint32_t state = 1;
static uint8_t next_byte(void) { return (state = state * 1664525u + 1013904223u) >> 24; }

int nearest(const uint8_t* library, int entries, const uint8_t* query) {
  int best = 0, best_distance = INT32_MAX;
  for (int e = 0; e < entries; e++) {
    int distance = 0;
    for (int i = 0; i < WIDTH; i++) {
      int d = library[e * WIDTH + i] - query[i];
      distance += d * d;
    }
    if (distance < best_distance) best = e, best_distance = distance;
  }
  return best;
}

int main(int argc, char** argv) {
  int queries = argc > 1 ? atoi(argv[1]) : 100;
  uint8_t *library = malloc(ENTRIES * WIDTH), query[WIDTH];
  if (!library) return 1;
  for (int i = 0; i < ENTRIES * WIDTH; i++) library[i] = next_byte();
  for (int q = 0; q < queries; q++) {
    for (int i = 0; i < WIDTH; i++) query[i] = next_byte();
    printf("%d\n", nearest(library, ENTRIES, query));
  }
}
