// A watchdog with alarm, and a copy of a descriptor.
#include <stdio.h>
#include <unistd.h>
int main(void) {
  alarm(30);
  printf("%d\n", dup(1) > 2);
}
