// Divides by zero in an inlined function.
#include <stdio.h>

static int scale(int value, int gain) { return value / gain; }

int average(const int* values, int count, int gain) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += scale(values[i], gain);
  return sum;
}

int main(int argc, char** argv) {
  (void)argv;
  const int values[4] = {1, 2, 3, argc};
  printf("%d\n", average(values, 5 - argc, argc - 1));
}
