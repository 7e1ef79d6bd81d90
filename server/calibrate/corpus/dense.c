// Linear algebra, and all pairs.
#include "corpus.h"

DEFINE(matrix_product) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      out[i * n + j] = sum;
    }
  }
}

DEFINE(gram_matrix_f64) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += (double)a[i * n + k] * a[j * n + k];
      out[i * n + j] = (float)sum;
    }
  }
}

// A whole row in each iteration.
DEFINE(min_plus_product) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) out[i * n + j] = 2;
    for (int k = 0; k < n; k++) {
      for (int j = 0; j < n; j++) {
        float way = a[i * n + k] + b[k * n + j];
        out[i * n + j] = way < out[i * n + j] ? way : out[i * n + j];
      }
    }
  }
}

DEFINE(matrix_vector) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j] * b[j];
    out[i] = sum;
  }
}

DEFINE(column_products) {
#pragma omp parallel for
  for (int j = 0; j < n; j++) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += (double)a[i * n + j] * b[i];
    out[j] = (float)sum;
  }
}

DEFINE(gravity) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float potential = 0;
    for (int j = 0; j < n; j++) {
      float dx = a[j] - a[i], dy = b[j] - b[i];
      potential += 1 / sqrtf(dx * dx + dy * dy + 0.001f);
    }
    out[i] = potential;
  }
}

DEFINE(fourier) {
#pragma omp parallel for
  for (int k = 0; k < n; k++) {
    float sum = 0;
    for (int t = 0; t < n; t++) sum += a[t] * cosf(6.2831853f * (float)(k * t % n) / (float)n);
    out[k] = sum;
  }
}

DEFINE(autocorrelation) {
#pragma omp parallel for schedule(dynamic, 8)
  for (int lag = 0; lag < n; lag++) {
    float sum = 0;
    for (int t = lag; t < n; t++) sum += a[t] * a[t - lag];
    out[lag] = sum;
  }
}
