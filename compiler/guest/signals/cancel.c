// pthread_cancel, which takes effect where a thread waits or tests for it.
#include "compiler/guest/threads/self.h"

#include <stdio_impl.h>

#include "compiler/guest/signals/host_calls.h"

#if FERRY_THREADS

static void release(FILE* file) {
  if (file->lockcount == 0 && (file->lock & ~MAYBE_WAITERS) == __pthread_self()->tid) {
    __unlockfile(file);
  }
}

/// A thread that ends inside `read` or `write` would keep its stream's lock.
static void release_streams(void) {
  release(stdin);
  release(stdout);
  release(stderr);
  for (FILE* file = *__ofl_lock(); file != NULL; file = file->next) release(file);
  __ofl_unlock();
}

#else

static void release_streams(void) {}

#endif

/// musl's pthread_testcancel calls this.
void __testcancel(void) {
  const pthread_t self = __pthread_self();
  if (!self->cancel || self->canceldisable != PTHREAD_CANCEL_ENABLE) return;
  release_streams();
  pthread_exit(PTHREAD_CANCELED);
}

/// A wait on a condition must first get its mutex back, and so asks for an error instead.
int __ferry_cancel_wait(void) {
  __testcancel();
  const pthread_t self = __pthread_self();
  return self->cancel && self->canceldisable == PTHREAD_CANCEL_MASKED ? ECANCELED : 0;
}

/// The signal may have come while the thread could not be cancelled.
void __ferry_cancel_enabled(void) {
  if (__pthread_self()->cancel) __ferry_signal_send(to_caller, cancel_signal, SI_TKILL, 0);
}

int pthread_cancel(pthread_t thread) {
  const HostAction action = {.handler = (uintptr_t)__testcancel};
  __ferry_signal_action(cancel_signal, &action, NULL);
  if (a_swap(&thread->cancel, 1) != 0) return 0;
  __ferry_signal_thread(thread, wake_signal);
  return __ferry_signal_thread(thread, cancel_signal);
}
