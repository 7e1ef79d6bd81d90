// Accesses memory in the way that the first argument names, at the address in the second.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { count = 3000 };
static int cells[count];

typedef struct {
  int before[100];
  int field;
} Record;

/// Large enough to be a candidate, whichever case runs.
int touch(char how, char* address, int size) {
  switch (how) {
    case 'l':
      return *(volatile int*)address;
    case 's':
      return *(volatile int*)address = 1;
    case 'o':
      return ((volatile Record*)address)->field;
    case 'f':
      return memset(address, 1, size) != NULL;
    case 'r':
      return memcpy(cells, address, size) != NULL;
    case 'w':
      return memcpy(address, cells, size) != NULL;
    case 'a':
      return atomic_fetch_add((atomic_int*)address, 1);
    case 'k': {
      int* known = NULL;
      return known[3] = size;
    }
    default: {
      int sum = 0;
      for (int i = 0; i < size; ++i) sum += address[i];
      return sum;
    }
  }
}

int touch_in_parallel(const int* values) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < count; ++i) sum += values[i];
  return sum;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  char* address = (char*)(uintptr_t)strtoul(argv[2], NULL, 0);
  const char how = argv[1][0];
  printf("%d", how == 'p' ? touch_in_parallel((int*)address) : touch(how, address, atoi(argv[3])));
}
