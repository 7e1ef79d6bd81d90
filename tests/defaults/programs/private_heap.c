// Threads allocate, resize and free blocks at random, some of them private, and check their bytes.
// The secret is on standard input. It ends with a call that has no use for it.
#include <ferry.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { length = 32, owners = 4, slots = 8, steps = 600 };

FERRY_PRIVATE static char key[length];

typedef struct {
  char* bytes;
  size_t size;
  int is_private;
} Block;

static const char* content_of(const Block* block) {
  return block->is_private ? key : "thirty-two bytes that are public";
}

/// Gives the number of blocks that had lost their bytes.
FERRY_PIN_TO_DEVICE static int churn(unsigned seed) {
  Block blocks[slots] = {0};
  int damaged = 0;
  for (int step = 0; step < steps; step++) {
    Block* block = &blocks[rand_r(&seed) % slots];
    const size_t size = 2 * length + rand_r(&seed) % (step % 2 ? 100 : 20000);
    if (block->bytes == NULL) {
      *block = (Block){malloc(size), size, rand_r(&seed) % 2};
      if (block->is_private) ferry_keep_private(block->bytes, length);
      memcpy(block->bytes, content_of(block), length);
    } else if (rand_r(&seed) % 4 == 0) {
      free(block->bytes);
      block->bytes = NULL;
    } else {
      *block = (Block){realloc(block->bytes, size), size, block->is_private};
      damaged += memcmp(block->bytes, content_of(block), length) != 0;
      memcpy(block->bytes + size - length, content_of(block), length);
    }
  }
  return damaged;
}

FERRY_PREFER_SERVER unsigned mix(unsigned count) {
  unsigned sum = 0;
  while (count-- > 0) sum = sum * 31 + count;
  return sum;
}

int main(int argc, char** argv) {
  (void)argv;
  read(0, key, length);
  int damaged = 0;
#pragma omp parallel for reduction(+ : damaged) num_threads(owners)
  for (int owner = 0; owner < owners; owner++) damaged += churn(owner);
  printf("%d %u\n", damaged, mix(argc + 2));
}
