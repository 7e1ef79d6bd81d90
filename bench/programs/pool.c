// One program of the cluster benchmark's pool: `pool KIND SIZE CALLS`. Each call's time is in
// proportion to SIZE, and each builds on the memory that the last one left.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { side = 128, table_size = 1 << 15 };

static float plate[side][side];
static uint32_t table[table_size];

uint32_t diffuse(int sweeps) {
  for (int sweep = 0; sweep < sweeps; sweep++) {
    for (int y = 1; y < side - 1; y++) {
      for (int x = 1; x < side - 1; x++) {
        plate[y][x] =
            (plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1]) / 4 + 1;
      }
    }
  }
  return (uint32_t)(plate[side / 2][side / 2] * 100);
}

uint32_t scramble(int rounds) {
  uint32_t state = 1;
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < table_size; i++) {
      state = (state ^ table[state >> 17]) * 2654435761U + 1;
      table[i] += state;
    }
  }
  return state;
}

// Its length depends on the data, so the profile cannot foresee it.
uint32_t hailstones(int blocks) {
  uint32_t steps = table[0];
  for (int block = 0; block < blocks; block++) {
    for (uint32_t start = 1; start <= 1000; start++) {
      for (uint64_t n = start + steps % 64; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) steps++;
    }
  }
  return table[0] = steps;
}

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const int kind = atoi(arguments[1]);
  const int size = atoi(arguments[2]);
  for (int calls = atoi(arguments[3]); calls > 0; calls--) {
    printf("%u\n", kind == 0 ? diffuse(size) : kind == 1 ? scramble(size) : hailstones(size));
    fflush(stdout);
  }
  return 0;
}
