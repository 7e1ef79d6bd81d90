// Iterations take different paths.
#include "corpus.h"

DEFINE(mandelbrot) {
#pragma omp parallel for collapse(2) schedule(dynamic, 64)
  for (int row = 0; row < n; row++) {
    for (int column = 0; column < n; column++) {
      double x = 0, y = 0;
      int steps = 0;
      for (; steps < 200 && x * x + y * y < 4; steps++) {
        double next = x * x - y * y + 3.0 * column / n - 2;
        y = 2 * x * y + 2.0 * row / n - 1;
        x = next;
      }
      out[row * n + column] = (float)steps;
    }
  }
}

DEFINE(collatz) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    int steps = 0;
    for (uint64_t x = i + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    out[i] = (float)steps;
  }
}

DEFINE(prime_test) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    uint32_t number = key[i] >> 14 | 3, divisor = 3;
    while (divisor * divisor <= number && number % divisor != 0) divisor += 2;
    out[i] = (float)divisor;
  }
}

DEFINE(common_divisor) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    uint32_t x = key[i];
    for (uint32_t y = key[i + 1], rest; y != 0; x = y, y = rest) rest = x % y;
    out[i] = (float)x;
  }
}

DEFINE(window_median) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float sorted[9];
    for (int count = 0; count < 9; count++) {
      int at = count;
      for (; at > 0 && sorted[at - 1] > a[i + count]; at--) sorted[at] = sorted[at - 1];
      sorted[at] = a[i + count];
    }
    out[i] = sorted[4];
  }
}

DEFINE(edit_distance) {
#pragma omp parallel for
  for (int word = 0; word < n / 16 + 1; word++) {
    int row[17];
    for (int j = 0; j <= 16; j++) row[j] = j;
    for (int i = 0; i < 16; i++) {
      int corner = row[0]++;
      for (int j = 1; j <= 16; j++) {
        int best = corner + (key[16 * word + i] % 4 != key[j] % 4);
        corner = row[j];
        if (corner + 1 < best) best = corner + 1;
        row[j] = row[j - 1] + 1 < best ? row[j - 1] + 1 : best;
      }
    }
    out[word] = (float)row[16];
  }
}

DEFINE(rank_sort) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    int rank = 0;
    for (int j = 0; j < n; j++) rank += key[j] < key[i] || (key[j] == key[i] && j < i);
    out[rank] = a[i];
  }
}
