// Memory that no static analysis can bound: a search tree that the heavy function itself extends.
// It also prints on a rare path, which must appear once and in order wherever the call runs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Node {
  struct Node* child[2];
  uint32_t key, hits;
} Node;

uint32_t insert_many(Node** root, uint32_t seed, int count, int report_at) {
  uint32_t steps = 0;
  for (int i = 0; i < count; i++) {
    uint32_t key = (seed = seed * 1664525u + 1013904223u) >> 14;
    Node** at = root;
    for (; *at && (*at)->key != key; steps++) at = &(*at)->child[key > (*at)->key];
    if (!*at && !(*at = calloc(1, sizeof **at))) abort();
    (*at)->key = key;
    (*at)->hits++;
    if (i == report_at) printf("reached %u\n", key);
  }
  return steps;
}

int main(void) {
  Node* root = NULL;
  for (int round = 0; round < 6; round++) {
    printf("%u\n", insert_many(&root, round, 200000, round == 4 ? 150000 : -1));
    uint32_t hits = 0;
    for (Node* n = root; n; n = n->child[round & 1]) hits += n->hits++;
    printf("edge %u\n", hits);
  }
}
