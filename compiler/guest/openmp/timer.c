// OpenMP's wall clock.
#include <omp.h>
#include <time.h>

static double seconds(struct timespec time) { return (double)time.tv_sec + time.tv_nsec * 1e-9; }

double omp_get_wtime(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return seconds(now);
}

double omp_get_wtick(void) {
  struct timespec resolution;
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds(resolution);
}
