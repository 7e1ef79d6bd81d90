// With library.o, the source of program.wasm.
#include <stdio.h>

unsigned stir(unsigned seed, int count);
unsigned add_squares(int count);
unsigned count_odd(int count);
unsigned reveal(int count);

extern unsigned table[256];

int main(void) {
  table[3] = 77;
  printf("%u ", stir(1, 256));
  printf("%u ", add_squares(256));
  printf("%u ", count_odd(256));
  printf("%u\n", reveal(256));
}
