// Many elements give one result.
#include "corpus.h"

DEFINE(dot_product) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  out[0] = sum;
}

DEFINE(variance_f64) {
  double sum = 0, squares = 0;
#pragma omp parallel for reduction(+ : sum, squares)
  for (int i = 0; i < n; i++) {
    sum += a[i];
    squares += (double)a[i] * a[i];
  }
  out[0] = (float)(squares / n - sum * sum / n / n);
}

DEFINE(entropy) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum -= a[i] * logf(a[i] + 1e-9f);
  out[0] = (float)sum;
}

DEFINE(histogram) {
  int bins[16] = {0};
#pragma omp parallel for reduction(+ : bins[ : 16])
  for (int i = 0; i < n; i++) bins[key[i] % 16]++;
  for (int bin = 0; bin < 16; bin++) out[bin] = (float)bins[bin];
}

DEFINE(dartboard) {
  int hits = 0;
#pragma omp parallel for reduction(+ : hits)
  for (int i = 0; i < n; i++) {
    float x = (float)mix(2U * i) / 4294967296.0f, y = (float)mix(2U * i + 1) / 4294967296.0f;
    hits += x * x + y * y < 1;
  }
  out[0] = 4 * (float)hits / (float)n;
}

DEFINE(integral_f64) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    double x = (i + 0.5) / n;
    sum += sqrt(1 - x * x) / (1 + x);
  }
  out[0] = (float)(sum / n);
}

DEFINE(closest_pair) {
  float least = 2;
#pragma omp parallel for reduction(min : least)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      float gap = fabsf(a[i] - b[j]) + fabsf(a[i + 1] - b[j + 1]);
      least = gap < least ? gap : least;
    }
  }
  out[0] = least;
}
