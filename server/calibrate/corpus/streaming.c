// One result from each element.
#include "corpus.h"

DEFINE(scaled_sum) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = 3 * a[i] + b[i];
}

DEFINE(transpose) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) out[i * n + j] = a[j * n + i];
  }
}

DEFINE(polynomial) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float value = 0;
    for (int k = 0; k < 48; k++) value = value * a[i] + b[k];
    out[i] = value;
  }
}

DEFINE(sigmoid) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = 1 / (1 + expf(4 - 8 * a[i]));
}

DEFINE(great_circle) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double north = sin((a[i] - 0.5) / 2), east = sin(b[i] / 2.0);
    out[i] = (float)(12742 * asin(sqrt(north * north + 0.8 * cos(a[i]) * east * east)));
  }
}

DEFINE(cipher) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    uint32_t left = key[i], right = i;
    for (uint32_t round = 1; round <= 32; round++) {
      left += ((right << 4) + 0xa341316c) ^ (right + round * 0x9e3779b9) ^ (right >> 5);
      right += ((left << 4) + 0xad90777d) ^ (left + round * 0x9e3779b9) ^ (left >> 5);
    }
    out[i] = (float)(left ^ right);
  }
}

DEFINE(cube_root) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double root = 1;
    for (int step = 0; step < 12; step++) root = (2 * root + (a[i] + 0.1) / (root * root)) / 3;
    out[i] = (float)root;
  }
}
