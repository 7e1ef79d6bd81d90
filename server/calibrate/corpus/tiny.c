// Next to nothing in an iteration, or few iterations with a long chain in each.
#include "corpus.h"

DEFINE(fill) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = (float)i;
}

DEFINE(threshold) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) ((uint8_t*)out)[i] = a[i] > 0.5f;
}

DEFINE(row_scan) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < n; j++) out[i * n + j] = sum += a[i * n + j];
  }
}

DEFINE(pendulums) {
#pragma omp parallel for
  for (int i = 0; i < n / 16 + 1; i++) {
    double angle = a[i], speed = 0;
    for (int step = 0; step < 16 * n; step++) {
      speed -= 0.01 * (angle - angle * angle * angle / 6);
      angle += 0.01 * speed;
    }
    out[i] = (float)angle;
  }
}

DEFINE(hash_chains) {
#pragma omp parallel for
  for (int i = 0; i < n / 8 + 1; i++) {
    uint32_t state = key[i];
    for (int step = 0; step < 8 * n; step++) state = mix(state + step);
    out[i] = (float)state;
  }
}

DEFINE(filter_bank) {
#pragma omp parallel for
  for (int band = 0; band < n; band++) {
    float last = 0, before = 0, tuning = 2 * b[band] - 1;
    for (int t = 0; t < n; t++) {
      float next = a[t] + tuning * last - 0.9f * before;
      before = last;
      last = next;
    }
    out[band] = last;
  }
}
