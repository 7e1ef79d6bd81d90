// One allocation of 2.5 GB, of which little is touched, and then one that cannot fit.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  char* volatile block = malloc(2500000000U);
  if (!block) return puts("no memory"), 1;
  block[0] = 1;
  block[2499999999U] = 2;
  printf("%d\n", block[0] + block[2499999999U]);
  void* volatile second = malloc(2500000000U);
  printf("%d\n", second == NULL && errno == ENOMEM);
  free(second);
  free(block);
  block = malloc(3000000000U);
  printf("%d\n", block != NULL);
  free(block);
}
