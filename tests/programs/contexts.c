// One function for each of the eleven context classes of docs/profiling.md.
// `ballast` is written by main alone, so no offloaded call has a reason to carry it.
#include <stdint.h>
#include <stdio.h>

enum { ROUNDS = 2000000, LENGTH = 256 };

uint32_t ballast[1 << 18];
uint32_t counter = 1, target = 2;
uint32_t samples[LENGTH], history[LENGTH];
uint32_t *to_scalar = &target, *to_array = history;

static inline uint32_t mix(uint32_t x) { return (x ^ x >> 13) * 2654435761u + 1; }

void locals_only(void) {
  volatile uint32_t x = 1;
  for (int i = 0; i < ROUNDS; i++) x = mix(x);
}
void global_scalar(void) {
  for (int i = 0; i < ROUNDS; i++) counter = mix(counter);
}
void global_array(void) {
  for (int i = 0; i < ROUNDS; i++) samples[i % LENGTH] = mix(samples[(i + 1) % LENGTH] + i);
}
void pointer_to_global_scalar(void) {
  for (int i = 0; i < ROUNDS; i++) *to_scalar = mix(*to_scalar);
}
void pointer_to_global_array(void) {
  for (int i = 0; i < ROUNDS; i++) to_array[i % LENGTH] = mix(to_array[(i + 7) % LENGTH] + i);
}
uint32_t local_value(uint32_t x) {
  for (int i = 0; i < ROUNDS; i++) x = mix(x);
  return x;
}
uint32_t global_value(uint32_t x) {
  for (int i = 0; i < ROUNDS; i++) x = mix(x + counter);
  return x;
}
void local_reference(uint32_t* x) {
  for (int i = 0; i < ROUNDS; i++) *x = mix(*x);
}
void local_array_reference(uint32_t* a, int n) {
  for (int i = 0; i < ROUNDS; i++) a[i % n] = mix(a[(i + 3) % n] + i);
}
void global_reference(uint32_t* x) {
  for (int i = 0; i < ROUNDS; i++) *x = mix(*x + 5);
}
void global_array_reference(uint32_t* a, int n) {
  for (int i = 0; i < ROUNDS; i++) a[i % n] = mix(a[(i + 5) % n] ^ i);
}

static uint32_t digest(const uint32_t* a, int n) {
  uint32_t h = 0;
  while (n--) h = mix(h + *a++);
  return h;
}

int main(int argc, char** argv) {
  (void)argv;
  uint32_t scalar = argc, array[LENGTH] = {1, 2, 3};
  for (int i = 0; i < 1 << 18; i++) {
    ballast[i] = mix(mix(i) + argc);
    if (ballast[i] == 0) puts("zero");
  }
  locals_only();
  global_scalar();
  global_array();
  pointer_to_global_scalar();
  pointer_to_global_array();
  printf("%u\n", local_value(argc));
  printf("%u\n", global_value(counter));
  local_reference(&scalar);
  local_array_reference(array, LENGTH);
  global_reference(&target);
  global_array_reference(samples, LENGTH);
  printf("%u %u %u %u\n", counter, target, scalar, ballast[argc]);
  printf("%u %u %u\n", digest(samples, LENGTH), digest(history, LENGTH), digest(array, LENGTH));
}
