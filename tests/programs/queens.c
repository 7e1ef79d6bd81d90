// An irregular tree of OpenMP tasks.
// usage: queens [N]   (N up to 16)
#include <stdio.h>
#include <stdlib.h>

static int count_serially(unsigned all, unsigned columns, unsigned left, unsigned right) {
  if (columns == all) return 1;
  int total = 0;
  for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
    unsigned bit = open & -open;
    total += count_serially(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
  }
  return total;
}

static int count(unsigned all, unsigned columns, unsigned left, unsigned right, int depth) {
  if (depth == 0 || columns == all) return count_serially(all, columns, left, right);
  int found[16], tasks = 0, total = 0;
  for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
    unsigned bit = open & -open;
    int slot = tasks++;
#pragma omp task shared(found) firstprivate(bit, slot)
    found[slot] = count(all, columns | bit, (left | bit) << 1, (right | bit) >> 1, depth - 1);
  }
#pragma omp taskwait
  while (tasks--) total += found[tasks];
  return total;
}

int queens(int n) {
  int total = 0;
#pragma omp parallel
#pragma omp single
  total = count((1u << n) - 1, 0, 0, 0, 4);
  return total;
}

int main(int argc, char** argv) { printf("%d\n", queens(argc > 1 ? atoi(argv[1]) : 13)); }
