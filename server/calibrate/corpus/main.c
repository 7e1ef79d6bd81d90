// usage: corpus KERNEL PASSES SIZE CALLS
// Makes CALLS calls, each of which runs the kernel's loop PASSES times, and prints a digest of the
// result. Ends with status 3 if the size is too large. Without arguments it lists the kernels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "corpus.h"

enum { spare_words = 4096, too_large = 3 };

static const struct {
  const char* name;
  const char* family;
  Kernel* run;
  int work, data;
} kernels[] = {
#define KERNEL(name, family, work, data) {#name, #family, name, work, data},
#include "kernels.def"
};

// A block of noise is repeated, because an interpreter makes noise slowly.
static void* noise(size_t words, uint32_t seed, int as_floats) {
  uint32_t* array = malloc(words * 4);
  if (!array) exit(too_large);
  size_t done = words < 16381 ? words : 16381;
  for (size_t i = 0; i < done; i++) {
    uint32_t bits = mix(seed << 24 | i);
    float number = (float)(bits >> 8) / 16777216;
    memcpy(&array[i], as_floats ? (void*)&number : &bits, 4);
  }
  for (; done < words; done *= 2) {
    memcpy(array + done, array, 4 * (done < words - done ? done : words - done));
  }
  return array;
}

int main(int argc, char** argv) {
  for (size_t k = 0; k < sizeof kernels / sizeof *kernels; k++) {
    if (argc == 1) printf("%s %s\n", kernels[k].name, kernels[k].family);
    if (argc != 5 || strcmp(argv[1], kernels[k].name) != 0) continue;

    double side = fmax(round(pow(atof(argv[3]), 1.0 / kernels[k].work)), 4);
    // Many passes pay for sending more data.
    double max_words = atoi(argv[2]) > 8 ? 1 << 24 : 1 << 22;
    if (side > 1 << 30 || pow(side, kernels[k].data) > max_words) return too_large;
    size_t words = (size_t)pow(side, kernels[k].data) + spare_words;
    Arrays data = {noise(words, 1, 1), noise(words, 2, 1), noise(words, 3, 0), calloc(words, 4)};
    if (!data.out) return too_large;
    for (int calls = atoi(argv[4]); calls > 0; calls--) {
      kernels[k].run(data, (int)side, atoi(argv[2]));
    }

    uint32_t digest = 0, bits;
    for (size_t i = 0; i < words; i += 1 + words / 65536) {
      memcpy(&bits, &data.out[i], 4);
      digest = digest * 31 + bits;
    }
    printf("%08x\n", digest);
    return 0;
  }
  return argc == 1 ? 0 : 2;
}
