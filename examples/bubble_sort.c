// Sorts pseudo-random readings by bubble sort, and prints their median and extremes.
// usage: bubble_sort [COUNT] [ROUNDS]
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void bubble_sort(int* values, int count) {
  for (int end = count - 1; end > 0; end--) {
    for (int i = 0; i < end; i++) {
      if (values[i] > values[i + 1]) {
        int larger = values[i];
        values[i] = values[i + 1];
        values[i + 1] = larger;
      }
    }
  }
}

int main(int argc, char** argv) {
  int count = argc > 1 ? atoi(argv[1]) : 15000, rounds = argc > 2 ? atoi(argv[2]) : 1;
  int* values = count > 0 ? calloc(count, sizeof *values) : NULL;
  if (!values) {
    fprintf(stderr, "bubble_sort: cannot sort %d values\n", count);
    return 1;
  }
  uint32_t state = 1;
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < count; i++)
      values[i] = (int)((state = state * 1664525u + 1013904223u) >> 8);
    bubble_sort(values, count);
    printf("least %d, median %d, most %d\n", values[0], values[count / 2], values[count - 1]);
  }
  free(values);
}
