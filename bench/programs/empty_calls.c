// Calls a candidate that has nothing to do.
// usage: empty_calls COUNT
#include <stdlib.h>

unsigned idle(unsigned x, int rounds) {
  for (int i = 0; i < rounds; i++) x = x * x + 1;
  return x;
}

int main(int argc, char** argv) {
  unsigned x = 0;
  for (int left = atoi(argv[1]); left > 0; left--) x = idle(x, argc - 2);
  return (int)x;
}
