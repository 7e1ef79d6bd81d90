// The waits beneath every mutex, condition variable and semaphore.
#include "compiler/guest/threads/self.h"

#include <stdio.h>
#include <wasi/api.h>

#if FERRY_THREADS

enum { woken, value_differs, timed_out };

int __ferry_wait_untimed(volatile int* word, int value) {
  __builtin_wasm_memory_atomic_wait32((int*)word, value, -1);
  return 0;
}

/// A negative time has no limit. Gives zero or a negated error number.
int __wasilibc_futex_wait(volatile void* word, int operation, int value, int64_t nanoseconds) {
  (void)operation;
  if (__ferry_futex_wait != NULL) return __ferry_futex_wait(word, value, nanoseconds);
  const int result = __builtin_wasm_memory_atomic_wait32((int*)word, value, nanoseconds);
  return result == timed_out ? -ETIMEDOUT : result == value_differs ? -EWOULDBLOCK : 0;
}

#else

int __ferry_wait_untimed(volatile int* word, int value) {
  (void)word, (void)value;
  fputs("deadlock: the program's only thread waits for another\n", stderr);
  abort();
}

/// Without signals, nothing can change the word.
int __wasilibc_futex_wait(volatile void* word, int operation, int value, int64_t nanoseconds) {
  (void)operation;
  if (__ferry_futex_wait != NULL) return __ferry_futex_wait(word, value, nanoseconds);
  if (*(volatile int*)word != value) return -EWOULDBLOCK;
  const int64_t day = 86400 * INT64_C(1000000000);
  const __wasi_subscription_t sleep = {
      .u = {.tag = __WASI_EVENTTYPE_CLOCK,
            .u.clock = {.id = __WASI_CLOCKID_MONOTONIC,
                        .timeout = nanoseconds < 0 ? day : nanoseconds}}};
  __wasi_event_t event;
  __wasi_size_t count = 0;
  if (__wasi_poll_oneoff(&sleep, &event, 1, &count) != 0) return -EINTR;
  return nanoseconds < 0 ? 0 : -ETIMEDOUT;
}

#endif

void __wait(volatile int* word, volatile int* waiters, int value, int is_private) {
  (void)is_private;
  // Most locks are held for less time than it takes to go to sleep.
  for (int spins = 100 * FERRY_THREADS; spins > 0 && (waiters == NULL || *waiters == 0); --spins) {
    if (*word != value) return;
  }
  if (waiters != NULL) a_inc(waiters);
  while (*word == value) __ferry_wait_untimed(word, value);
  if (waiters != NULL) a_dec(waiters);
}
