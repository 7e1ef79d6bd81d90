// The clock of a condition variable, which wasi-libc would take for an address.
#include <errno.h>
#include <pthread.h>

#include "compiler/guest/time/clock.h"

/// The attribute's other bit says whether processes share it.
enum { clock_bits = 0x7fffffff };

int pthread_condattr_setclock(pthread_condattr_t* attributes, clockid_t clock) {
  const int number = __ferry_clock_number(clock);
  if (number != CLOCK_REALTIME && number != CLOCK_MONOTONIC) return EINVAL;
  attributes->__attr = (attributes->__attr & ~clock_bits) | number;
  return 0;
}

int pthread_condattr_getclock(const pthread_condattr_t* restrict attributes,
                              clockid_t* restrict clock) {
  *clock = attributes->__attr & clock_bits;
  return 0;
}
