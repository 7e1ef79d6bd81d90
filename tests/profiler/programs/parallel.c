// Parallel loops of different kinds. Each captures only `n`, so its context is that one word.
#include <math.h>

enum { MOST = 512 };
float a[MOST * MOST], b[MOST * MOST], c[MOST * MOST];
int places[MOST * MOST];

void stream(int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) c[i] = a[i] + 2 * b[i];
}

void product(int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
}

void collapsed(int n) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
}

void gather(int n) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < n; i++) c[i] = a[places[i]];
}

void escape(int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float x = a[i];
    while (x < 100) x = expf(x) + 1;
    c[i] = x;
  }
}

int main(int argc, char** argv) {
  a[argc] = b[argc] = places[argc] = argv[0][0];
  stream(argc);
  product(argc);
  collapsed(argc);
  gather(argc);
  escape(argc);
  return c[argc];
}
