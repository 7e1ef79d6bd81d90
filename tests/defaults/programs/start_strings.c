// Walks a list among the heap's first blocks. Its first argument may have it hash its second, or
// the variable TOKEN, in a later call, or run a parallel loop instead.
#include <ferry.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Node {
  struct Node* next;
  unsigned value;
} Node;

unsigned weights[3000];

FERRY_PREFER_SERVER unsigned walk(const Node* list) {
  unsigned sum = 0;
  for (; list != NULL; list = list->next) sum = sum * 31 + list->value;
  return sum;
}

FERRY_PREFER_SERVER unsigned hash(const char* text) {
  unsigned sum = 0;
  while (*text != 0) sum = sum * 31 + *text++;
  return sum;
}

/// Its arrays lie on both sides of the arguments.
__attribute__((always_inline)) static unsigned scale(unsigned factor) {
  unsigned* scaled = calloc(3000, sizeof(unsigned));
  for (int i = 0; i < 3000; i++) scaled[i] = weights[i] = factor;
#pragma omp parallel for
  for (int i = 0; i < 3000; i++) scaled[i] *= weights[i];
  return scaled[2999];
}

int main(int argc, char** argv) {
  const char* token = getenv("TOKEN");
  if (strcmp(argv[1], "loop") == 0) return scale(argc) != 9;
  Node* list = NULL;
  for (unsigned i = 0; i < 2000; i++) {
    Node* node = malloc(sizeof *node);
    *node = (Node){list, i};
    list = node;
  }
  printf("%u\n", walk(list));
  if (strcmp(argv[1], "argument") == 0) printf("%u\n", hash(argv[2]));
  if (strcmp(argv[1], "environment") == 0) printf("%u\n", hash(token));
}
