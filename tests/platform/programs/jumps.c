// setjmp and longjmp: values, nesting, the C library's frames, and jumps inside a heavy call.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf outer;

static int compare(const void* left, const void* right) {
  if (*(const int*)left == 13 || *(const int*)right == 13) longjmp(outer, 13);
  return *(const int*)left - *(const int*)right;
}

/// Each level has a frame on the C stack, which the jump must give back.
static int descend(jmp_buf place, int depth, int value) {
  volatile char frame[1000];
  frame[depth] = (char)depth;
  if (depth == 0) longjmp(place, value);
  return descend(place, depth - 1, value) + frame[depth];
}

static void jump_past_another(void) {
  jmp_buf inner;
  if (setjmp(inner) == 0) descend(inner, 3, 1);
  puts("inner");
  descend(outer, 3, 2);
}

unsigned count_jumps(unsigned rounds) {
  jmp_buf place;
  volatile unsigned total = 0;
  for (volatile unsigned round = 0; round < rounds; round++) {
    if (setjmp(place) == 0) descend(place, 20, 1);
    total += round;
  }
  return total;
}

int main(int argc, char** argv) {
  (void)argv;
  switch (setjmp(outer)) {
    case 0:
      puts("first");
      descend(outer, 5, 0);
      break;
    case 1:
      puts("zero becomes one");
      jump_past_another();
      break;
    case 2: {
      int numbers[] = {5, 13, 2, 8};
      qsort(numbers, 4, sizeof(int), compare);
      break;
    }
    default:
      puts("out of qsort");
  }
  // Image libraries take the function's address.
  void (*volatile jump)(jmp_buf, int) = longjmp;
  if (_setjmp(outer) == 0) jump(outer, 1);
  if (_setjmp(outer) == 0) _longjmp(outer, 1);
  printf("%u\n", count_jumps(2000 * argc));
}
