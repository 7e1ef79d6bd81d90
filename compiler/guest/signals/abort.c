// abort is a trap, which has a backtrace.
#include <stdlib.h>

/// Only a program that uses signals has this.
__attribute__((weak)) void __ferry_before_abort(void);

void abort(void) {
  if (__ferry_before_abort != NULL) __ferry_before_abort();
  __builtin_trap();
}
