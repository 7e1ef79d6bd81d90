// The source of library.o: loops, tasks, locks and the annotations of ferry.h.
#include <ferry.h>
#include <omp.h>

unsigned table[256];
FERRY_PRIVATE _Alignas(4096) unsigned secret[1024];

unsigned stir(unsigned seed, int count) {
  for (int i = 0; i < count; i++) seed = table[i] += seed * 2654435761U + 1;
  return seed;
}

unsigned add_squares(int count) {
  unsigned sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += table[i] * table[i];
  return sum;
}

unsigned count_odd(int count) {
  unsigned odd = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for schedule(dynamic, 16)
    for (int i = 0; i < count / 2; i++) {
#pragma omp atomic
      odd += table[i] & 1;
    }
#pragma omp single
    for (int i = count / 2; i < count; i += 2) {
#pragma omp task
#pragma omp critical
      odd += (table[i] & 1) + (table[i + 1] & 1) + (omp_get_thread_num() > 1);
    }
  }
  return odd;
}

FERRY_PIN_TO_DEVICE unsigned reveal(int count) {
  for (int i = 0; i < count; i++) secret[0] ^= table[i];
  return secret[0];
}
