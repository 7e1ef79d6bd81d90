// Ignores SIGPIPE, writes until its reader has gone, and then closes a file.
#include <signal.h>
#include <stdio.h>

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  FILE* file = fopen("kept.txt", "w");
  fputs("kept\n", file);
  while (puts("x") >= 0) continue;
  return fclose(file);
}
