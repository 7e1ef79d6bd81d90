// The only thread always has its streams to itself.
#include <stdio.h>

void flockfile(FILE* file) { (void)file; }
void funlockfile(FILE* file) { (void)file; }

int ftrylockfile(FILE* file) {
  (void)file;
  return 0;
}
