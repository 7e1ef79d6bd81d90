// Tasks outside any region, which keep their own settings and state for the calls inside them.
#include <omp.h>
#include <stdio.h>

static omp_nest_lock_t lock;
static volatile int rounds = 1000;

/// Packs what the calling task sees into decimal digits.
__attribute__((noinline)) int seen(void) {
  int depth = 0;
  for (int i = 0; i < rounds; ++i) {
    depth = omp_test_nest_lock(&lock);
    if (depth != 0) omp_unset_nest_lock(&lock);
  }
  return omp_get_max_threads() * 100 + omp_in_final() * 10 + depth;
}

/// A race that the server wins stops the device inside the task.
__attribute__((noinline)) unsigned long_task(unsigned x, int steps) {
#pragma omp task final(1) shared(x)
  {
    omp_set_num_threads(9);
    for (int i = 0; i < steps; ++i) x += (i ^ i >> 3) + (i & i >> 5) + (i | i >> 7);
  }
  return x;
}

int main(int count, char** words) {
  omp_init_nest_lock(&lock);
  if (count > 1) printf("%u ", long_task(words[1][0], rounds * 300000));
  int inside = 0;
#pragma omp task final(1) shared(inside)
  {
    omp_set_num_threads(7);
    omp_set_nest_lock(&lock);
    inside = seen();
    omp_unset_nest_lock(&lock);
  }
  printf("%d %d\n", inside, seen());
}
