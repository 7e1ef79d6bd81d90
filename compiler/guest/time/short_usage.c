// getrusage for objects that were built with wasi-libc's header, whose struct has only the two
// times.
#include <sys/time.h>

/// At least as large as the struct of our <sys/resource.h>.
struct full_usage {
  struct timeval times[2];
  long counts[14];
};

int __ferry_getrusage(int whose, struct full_usage* usage);

int getrusage(int whose, struct timeval times[2]) {
  struct full_usage usage;
  if (__ferry_getrusage(whose, &usage) != 0) return -1;
  times[0] = usage.times[0];
  times[1] = usage.times[1];
  return 0;
}
