// Uses arguments, the environment, streams, files and clocks. tour.rs does the same.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

extern char** environ;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) printf("<%s>", argv[i]);
  putchar('\n');
  for (char** entry = environ; *entry; ++entry) puts(*entry);

  FILE* file = fopen("/data/copy.txt", "w+");
  if (!file) return 1;
  for (int c; (c = getchar()) != EOF;) fputc(c, file);
  rewind(file);
  char line[100];
  puts(fgets(line, sizeof line, file));
  fclose(file);
  if (access("/data/..", F_OK) != 0) puts("confined");

  const double start = seconds();
  usleep(20000);
  if (seconds() - start >= 0.02) puts("slept");
  fputs("done\n", stderr);
  return 3;
}
