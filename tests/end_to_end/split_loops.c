// Loops whose shares write beside one another. usage: split_loops [ZERO_AT]
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 30011 };

// Iterations that are far apart write neighbouring bytes, and some write what was there.
long long on_interleaved(uint8_t* bytes, int n, int zero_at) {
  long long sum = 5;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    int place = (int)(i * 7919LL % n);
    bytes[place] += 100 / (i - zero_at) + i % 3;
    sum += bytes[place];
  }
  return sum;
}

// The first loop is not split, because of its atomic update, and the next needs what it wrote.
long long on_both(uint8_t* bytes, int n, int* total) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    *total += ++bytes[i];
  }
  return on_interleaved(bytes, n, -1);
}

int main(int argc, char** argv) {
  uint8_t* bytes = calloc(count, 1);
  int* total = calloc(1, sizeof(int));
  for (int call = 0; call < 3; call++) {
    printf("%lld\n", on_interleaved(bytes, count, argc > 1 ? atoi(argv[1]) : -1));
    printf("%lld\n", on_both(bytes, count, total));
    uint32_t digest = *total;
    for (int i = 0; i < count; i++) digest = digest * 31 + bytes[i];
    printf("%08x\n", digest);
    bytes[call] = 0;
  }
}
