// The library of the project in this folder.
#include <math.h>

int sum_of_roots(int count) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 1; i <= count; ++i) sum += (int)sqrt(i);
  return sum;
}
