// A logger that closes its file on SIGTERM, as under systemd.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t stopping;
static void stop(int number) { stopping = number; }

int main(void) {
  if (signal(SIGTERM, stop) == SIG_ERR) return 1;
  FILE* log = fopen("samples.csv", "w");
  fputs("time,celsius\n", log);
  puts("logging");
  fflush(stdout);
  for (int i = 0; !stopping; ++i, usleep(20000)) fprintf(log, "%d,21.5\n", i);
  return fclose(log);
}
