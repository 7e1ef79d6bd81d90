// Loops with so many iterations that their numbers near the limits of 32 bits. The optimiser sums
// them without running them.
#include <stdio.h>

int main(int argc, char** argv) {
  const int n = 2100000000 * argc;
  unsigned across_zero = 0, in_chunks = 0;
#pragma omp parallel for reduction(+ : across_zero)
  for (int i = -2000000000; i < n; i++) across_zero++;
#pragma omp parallel reduction(+ : in_chunks)
  {
#pragma omp barrier
#pragma omp for schedule(static, 600000000)
    for (int i = 0; i < n; i++) in_chunks++;
  }
  printf("%u %u\n", across_zero, in_chunks);
}
