// Addresses come from the data.
#include "corpus.h"

DEFINE(gather) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = a[(key[i] + i) % n];
}

DEFINE(sparse_product) {
#pragma omp parallel for
  for (int row = 0; row < n / 16 + 1; row++) {
    float sum = 0;
    for (uint32_t k = 0; k <= key[row] % 16; k++) {
      sum += a[16 * row + k] * b[(key[16 * row + k] + row) % n];
    }
    out[row] = sum;
  }
}

// The table is i + b[i], which ascends.
DEFINE(binary_search) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    int low = 0;
    for (int high = n; high - low > 1;) {
      int middle = (low + high) / 2;
      *((float)middle + b[middle] < a[i] * (float)n ? &low : &high) = middle;
    }
    out[i] = (float)low;
  }
}

DEFINE(pointer_chase) {
#pragma omp parallel for
  for (int walker = 0; walker < n / 16 + 1; walker++) {
    uint32_t at = walker;
    for (int step = 0; step < 64; step++) at = (key[at] + at + step) % n;
    out[walker] = (float)at;
  }
}

DEFINE(table_checksum) {
  const uint8_t* bytes = (const uint8_t*)a;
#pragma omp parallel for
  for (int block = 0; block < n / 8 + 1; block++) {
    uint32_t sum = ~0U;
    for (int i = 0; i < 32; i++) sum = key[(sum ^ bytes[32 * block + i]) & 255] ^ sum >> 8;
    out[block] = (float)sum;
  }
}

DEFINE(rotate_image) {
#pragma omp parallel for collapse(2)
  for (int y = 0; y < n; y++) {
    for (int x = 0; x < n; x++) {
      float u = fabsf(0.6f * (float)x - 0.8f * (float)y), v = 0.8f * (float)x + 0.6f * (float)y;
      const float* at = &a[(int)v % (n - 1) * n + (int)u % (n - 1)];
      float right = u - floorf(u), down = v - floorf(v);
      out[y * n + x] = (1 - down) * ((1 - right) * at[0] + right * at[1]) +
                       down * ((1 - right) * at[n] + right * at[n + 1]);
    }
  }
}
