// Hands one call as many MiB of incompressible data as the argument says, and then waits for the
// end of its input.
#include <stdio.h>
#include <stdlib.h>

unsigned sum(const unsigned* numbers, unsigned count) {
  unsigned total = 0;
  for (unsigned i = 0; i < count; ++i) total = total * 31 + numbers[i];
  return total;
}

int main(int count, char** words) {
  const unsigned length = count > 1 ? (unsigned)atoi(words[1]) << 18 : 100000;
  unsigned* numbers = malloc(length * sizeof *numbers);
  unsigned expected = 0;
  for (unsigned i = 0, random = 1; i < length; ++i) {
    numbers[i] = random = random * 1664525 + 1013904223;
    expected = expected * 31 + random;
  }
  puts(sum(numbers, length) == expected ? "right" : "wrong");
  fflush(stdout);
  getchar();
}
