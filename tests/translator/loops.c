// Loops of the shapes that the translator tunes. Each takes three arrays, which may overlap, and a
// length.
#include <stdint.h>
#include <stdlib.h>

#define LOOP(name, A, B, C) __attribute__((export_name(#name))) int name(A* a, B* b, C* c, int n)

LOOP(saxpy, float, float, float) {
  const float scale = c[0];
  for (int i = 0; i < n; i++) a[i] += scale * b[i];
  return 0;
}

LOOP(scale, double, void, void) {
  for (int i = 0; i < n; i++) a[i] *= 1.5;
  return 0;
}

LOOP(shift_along, unsigned, void, void) {
  for (int i = 0; i < n; i++) a[i + 3] = a[i] + 1;
  return 0;
}

LOOP(stencil, double, double, double) {
  int i = 1;
  for (; i < n - 1; i++) a[i] = (b[i - 1] + b[i] + b[i + 1]) * c[i];
  return i;
}

LOOP(odd_length, int, int, int) {
  for (int i = 0; i < 1021; i++) a[i] = b[i] + c[i] + n;
  return 0;
}

LOOP(backwards, int, int, int) {
  for (int i = n - 1; i >= 0; i--) a[i] = b[i] * 3 + c[n - 1 - i];
  return 0;
}

LOOP(reflect, double, double, void) {
  for (int i = 0; i < n; i++) a[i] = b[i] + 0.5 * b[n - i - 1];
  return 0;
}

LOOP(dot_product, int16_t, int16_t, void) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += (unsigned)(a[i] * b[i]);
  return sum;
}

LOOP(absolute_differences, uint8_t, uint8_t, void) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += abs(a[i] - b[i]);
  return sum;
}

LOOP(largest, int, void, void) {
  int most = INT32_MIN;
  for (int i = 0; i < n; i++) most = a[i] > most ? a[i] : most;
  return most;
}

LOOP(largest_unsigned, unsigned, void, void) {
  unsigned most = 0;
  for (int i = 0; i < n; i++) most = a[i] > most ? a[i] : most;
  return (int)most;
}

LOOP(place_of_smallest, int, void, void) {
  int least = INT32_MAX;
  int place = -1;
  for (int i = 0; i < n; i++) {
    if (a[i] < least) least = a[i], place = i;
  }
  return place;
}

LOOP(count_above, float, float, void) {
  int count = 0;
  for (int i = 0; i < n; i++) count += a[i] > b[i];
  return count;
}

LOOP(running_sum, unsigned, unsigned, void) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++) a[i] = sum += b[i];
  return (int)sum;
}

LOOP(differences, unsigned, unsigned, void) {
  unsigned previous = 0;
  for (int i = 0; i < n; i++) {
    const unsigned now = b[i];
    a[i] = now - previous;
    previous = now;
  }
  return (int)previous;
}

LOOP(brighten, uint8_t, uint8_t, uint8_t) {
  for (int i = 0; i < n; i++) a[i] = b[i] + c[i] > 255 ? 255 : b[i] + c[i];
  return 0;
}

LOOP(to_grey, uint8_t, uint8_t, void) {
  for (int i = 0; i < n; i++) a[i] = (77 * b[3 * i] + 150 * b[3 * i + 1] + 29 * b[3 * i + 2]) >> 8;
  return 0;
}

LOOP(copy_if_odd, int, int, int) {
  for (int i = 0; i < n; i++) {
    if (c[i] & 1) a[i] = b[i];
  }
  return 0;
}

LOOP(ramp, float, void, void) {
  for (int i = 0; i < n; i++) a[i] = (float)i * 0.5f;
  return 0;
}

LOOP(quantise, int16_t, uint8_t, void) {
  for (int i = 0; i < n; i++) a[i] = (int16_t)(b[i] * 1.7f);
  return 0;
}

LOOP(thirds, int, int, void) {
  for (int i = 0; i < n; i++) a[i] = b[i] / 3;
  return 0;
}

LOOP(look_up, uint8_t, uint8_t, uint8_t) {
  for (int i = 0; i < n; i++) a[i] = c[b[i]];
  return 0;
}

LOOP(pointer_walk, unsigned, unsigned, void) {
  const unsigned* const end = b + n;
  while (b < end) *a++ ^= *b++;
  return (int)(uintptr_t)a;
}

LOOP(long_counter, double, double, void) {
  for (int64_t i = 0; i < n; i++) a[i] = b[i] * 2;
  return 0;
}

LOOP(two_by_two, unsigned, unsigned, void) {
  for (int i = 0; i + 1 < n; i += 2) a[i] = b[i + 1], a[i + 1] = b[i] + 1;
  return 0;
}
