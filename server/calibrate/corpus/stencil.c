// Each result comes from a neighbourhood.
#include "corpus.h"

DEFINE(blur_line) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = (a[i] + 2 * a[i + 1] + a[i + 2]) / 4;
}

DEFINE(heat_plate) {
#pragma omp parallel for
  for (int y = 1; y < n - 1; y++) {
    for (int at = y * n + 1; at < y * n + n - 1; at++) {
      out[at] = 0.2f * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
    }
  }
}

DEFINE(heat_block) {
#pragma omp parallel for collapse(3)
  for (int z = 1; z < n - 1; z++) {
    for (int y = 1; y < n - 1; y++) {
      for (int x = 1; x < n - 1; x++) {
        const float* at = &a[(z * n + y) * n + x];
        double around = (double)at[-1] + at[1] + at[-n] + at[n] + at[-n * n] + at[n * n];
        out[at - a] = (float)(0.4 * *at + 0.1 * around);
      }
    }
  }
}

DEFINE(edge_strength) {
#pragma omp parallel for collapse(2)
  for (int y = 1; y < n - 1; y++) {
    for (int x = 1; x < n - 1; x++) {
      const float *at = &a[y * n + x], *above = at - n, *below = at + n;
      float across = above[1] + 2 * at[1] + below[1] - above[-1] - 2 * at[-1] - below[-1];
      float down = below[-1] + 2 * *below + below[1] - above[-1] - 2 * *above - above[1];
      out[y * n + x] = sqrtf(across * across + down * down);
    }
  }
}

DEFINE(wide_filter) {
  int side = n < 30 ? n / 2 : 15;
#pragma omp parallel for collapse(2)
  for (int y = 0; y < n - side; y++) {
    for (int x = 0; x < n - side; x++) {
      float sum = 0;
      for (int v = 0; v < side; v++) {
        for (int u = 0; u < side; u++) sum += b[v * side + u] * a[(y + v) * n + x + u];
      }
      out[y * n + x] = sum;
    }
  }
}

DEFINE(bilateral_filter) {
#pragma omp parallel for collapse(2)
  for (int y = 1; y < n - 1; y++) {
    for (int x = 1; x < n - 1; x++) {
      float sum = 0, weights = 0;
      for (int v = -1; v <= 1; v++) {
        for (int u = -1; u <= 1; u++) {
          float other = a[(y + v) * n + x + u], gap = other - a[y * n + x];
          float weight = expf(-8 * gap * gap - 0.5f * (float)(u * u + v * v));
          sum += weight * other;
          weights += weight;
        }
      }
      out[y * n + x] = sum / weights;
    }
  }
}

DEFINE(life) {
  const uint8_t* cells = (const uint8_t*)key;
  uint8_t* next = (uint8_t*)out;
  int side = 2 * n;
#pragma omp parallel for collapse(2)
  for (int y = 1; y < side - 1; y++) {
    for (int x = 1; x < side - 1; x++) {
      int alive = 0;
      for (int v = -1; v <= 1; v++) {
        for (int u = -1; u <= 1; u++) alive += cells[(y + v) * side + x + u] & 1;
      }
      next[y * side + x] = alive == 3 || (alive == 4 && cells[y * side + x] & 1);
    }
  }
}
