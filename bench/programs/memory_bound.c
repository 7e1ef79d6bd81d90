// Calls that do so little with each byte that no server can gain.
// usage: memory_bound scale|scan|read|generate MEBIBYTES CALLS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// Rewrites its input.
void scale(uint32_t* words, int count, uint32_t factor) {
  for (int i = 0; i < count; i++) words[i] = words[i] * factor + 1;
}

/// The same up to a zero, so that its length cannot be foreseen.
void scan(uint32_t* words, uint32_t factor) {
  for (; *words != 0; words++) *words = *words * factor | 1;
}

/// Only reads, but what it reads is new each time, as a camera's frames are.
uint32_t digest(const uint32_t* words, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) sum = (sum ^ words[i]) * 16777619 + (sum >> 7) % 1021;
  return sum;
}

/// Only writes.
void generate(uint32_t* words, int count, uint32_t seed) {
  for (int i = 0; i < count; i++) words[i] = seed = (seed * 1664525 + 1013904223) | 1;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const char* job = argv[1];
  int count = atoi(argv[2]) << 18;
  uint32_t* words = calloc(count + 1, sizeof *words);
  if (!words) return 1;
  uint32_t sum = 1;
  for (int call = 0; call < atoi(argv[3]); call++) {
    if (strcmp(job, "generate") == 0) {
      generate(words, count, call);
    } else if (call == 0 || strcmp(job, "read") == 0) {
      for (int i = 0; i < count; i++) words[i] = sum = (sum * 1664525 + 1013904223) | 1;
    }
    if (strcmp(job, "scale") == 0) scale(words, count, 2 * call + 3);
    if (strcmp(job, "scan") == 0) scan(words, 2 * call + 3);
    if (strcmp(job, "read") == 0) sum += digest(words, count);
  }
  printf("%u\n", sum + words[count / 2]);
  free(words);
}
