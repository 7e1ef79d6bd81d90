// The list of threads, and the switch for the C library's locks.
#include "compiler/guest/threads/self.h"

#include <stdio_impl.h>

volatile int __thread_list_lock;

void __tl_lock(void) {
  while (a_swap(&__thread_list_lock, 1) != 0) __ferry_wait_untimed(&__thread_list_lock, 1);
}

void __tl_unlock(void) {
  a_store(&__thread_list_lock, 0);
  __wake(&__thread_list_lock, 1, 1);
}

/// A thread holds the lock until it has left its stack.
void __tl_sync(pthread_t thread) {
  (void)thread;
  __tl_lock();
  __tl_unlock();
}

void __ferry_list_thread(pthread_t thread) {
  thread->prev = __pthread_self();
  thread->next = thread->prev->next;
  thread->next->prev = thread->prev->next = thread;
  ++libc.threads_minus_1;
}

// Each standard stream that the program uses replaces one of these.
weak FILE* volatile __stdin_used;
weak FILE* volatile __stdout_used;
weak FILE* volatile __stderr_used;

static void give_lock(FILE* file) {
  if (file != NULL && file->lock < 0) file->lock = 0;
}

void __ferry_start_locking(void) {
  if (libc.threaded) return;
  for (FILE* file = *__ofl_lock(); file != NULL; file = file->next) give_lock(file);
  __ofl_unlock();
  give_lock(__stdin_used);
  give_lock(__stdout_used);
  give_lock(__stderr_used);
  libc.threaded = libc.need_locks = 1;
}
