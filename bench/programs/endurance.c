// endurance SEED ROUNDS PAUSE_US: each round changes memory on the device, in a plain call and in a
// parallel loop. Every line of output depends on all that came before it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { cell_count = 32768, window = 2048 };

static uint32_t cells[cell_count];

uint32_t stir(uint32_t x, uint32_t* heap, int size) {
  const uint32_t first = x % (cell_count - window);
  for (int i = 0; i < window; i++) {
    x = (cells[first + i] += x * 2654435761u + heap[x % size]) ^ x >> 7;
  }
  heap[x % size] = x;
  return x;
}

void spread(uint32_t x, uint32_t* part) {
#pragma omp parallel for
  for (int i = 0; i < window; i++) part[i] = part[i] * 31 + (x ^ i);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  uint32_t x = atoi(argv[1]);
  const int rounds = atoi(argv[2]);
  const int pause = atoi(argv[3]);
  uint32_t* heap = calloc(rounds, 1024 * sizeof *heap);
  for (int round = 1; round <= rounds; round++) {
    cells[x % cell_count] ^= round;
    heap[x % (round * 1024)] += round;
    x = stir(x, heap, round * 1024);
    spread(x, cells + x % (cell_count - window));
    printf("%u %u\n", x, cells[x % cell_count]);
    if (pause > 0) usleep(pause);
  }
  free(heap);
}
