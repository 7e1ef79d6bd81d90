// Millions of short calls, then a long call of the same function: only the long one is worth a
// trip. usage: chatty [SHORT_CALLS]   (give a small number under --offload always)
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

uint32_t stir(uint32_t x, int rounds) {
  for (int i = 0; i < rounds; i++) x = (x ^ x >> 15) * 2246822519u + i;
  return x;
}

int main(int argc, char** argv) {
  int short_calls = argc > 1 ? atoi(argv[1]) : 3000000;
  uint32_t x = argc;
  for (int i = 0; i < short_calls; i++) {
    x = stir(x, 2 + (x & 7));
    if (i % 1000000 == 0) printf("%u\n", x);
  }
  printf("%u\n", stir(x, 200000000));
}
