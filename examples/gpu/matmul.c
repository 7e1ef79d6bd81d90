// Multiplies two square matrices.
// usage: matmul [SIDE]
#include "workload.h"

void matmul(const float* restrict a, const float* restrict b, float* restrict product, int n) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      product[i * n + j] = sum;
    }
  }
}

int main(int argc, char** argv) {
  int n = size_argument(argc, argv, 1, 1200, 8192);
  size_t cells = (size_t)n * n;
  float* a = random_floats(cells, 1, 0, 1);
  float* b = random_floats(cells, 2, 0, 1);
  float* product = zeroed_words(cells);
  matmul(a, b, product, n);
  print_digest("product", product, cells);
  return 0;
}
