// Installs a handler with sigaction.
#include <signal.h>
#include <stdio.h>
static void stop(int s) { (void)s; }
int main(void) {
  struct sigaction a = {0};
  a.sa_handler = stop;
  printf("%d\n", sigaction(SIGTERM, &a, 0));
}
