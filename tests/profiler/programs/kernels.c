// Loops as people write them. The compiler unrolls and rotates them, which the profiler must see
// through. Each takes two pointers and two sizes.
#include <stdint.h>
#include <string.h>

void scale(float* x, const float* y, int n, int m) {
  for (int i = 0; i < n; i++) x[i] = y[i] * (float)m;
}

void from_the_middle(int* x, const int* y, int n, int m) {
  for (int i = m / 4; i < n; i++) x[i] += y[i - m / 4];
}

void backwards(int* x, const int* y, size_t n, int m) {
  while (n--) x[n] = y[n] + m;
}

void by_pointer(int* x, const int* y, int n, int m) {
  for (const int* end = y + n; y != end; y++) *x++ = *y ^ m;
}

void bubble_sort(int* x, int* y, int n, int m) {
  for (int i = 0; i < n - 1; i++) {
    for (int j = 0; j < n - 1 - i; j++) {
      if (x[j] > x[j + 1]) {
        int larger = x[j];
        x[j] = x[j + 1];
        x[j + 1] = larger;
      }
    }
  }
  *y = m;
}

void product(int* x, const int* y, int n, int m) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      int sum = 0;
      for (int k = 0; k < m; k++) sum += y[i * m + k] * y[j * m + k];
      x[i * n + j] = sum;
    }
  }
}

void transpose(int* x, const int* y, int n, int m) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) x[j * n + i] = y[i * m + j];
  }
}

void histogram(int* x, const uint8_t* y, int n, int m) {
  memset(x, 0, 256 * sizeof *x);
  for (int i = 0; i < n * m; i++) x[y[i]]++;
}

void blur(uint8_t* x, const uint8_t* y, int n, int m) {
  for (int i = 1; i < n - 1; i++) {
    for (int j = 1; j < m - 1; j++) {
      x[i * m + j] =
          (y[(i - 1) * m + j] + y[(i + 1) * m + j] + y[i * m + j - 1] + y[i * m + j + 1]) / 4;
    }
  }
}

void ring(uint32_t* x, const uint32_t* y, int n, int m) {
  for (int i = 0; i < 1000; i++) x[i % n] += y[(i + 3) % m];
}

__attribute__((noinline)) static int dot(const int* a, const int* b, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

void through_a_callee(int* x, const int* y, int n, int m) {
  for (int i = 0; i < n; i++) x[i] = dot(y + i * m, y, m);
}

void tiled(int* x, const int* y, int n, int m) {
  for (int first = 0; first < n * m; first += 32) {
    int end = first + 32 < n * m ? first + 32 : n * m;
    for (int i = first; i < end; i++) x[i] += y[i];
  }
}
