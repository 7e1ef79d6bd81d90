// Each thread's own structure. The linker keeps the constructor only if a program uses that.
#include "compiler/guest/threads/self.h"

#include <threads.h>

extern char __stack_low, __stack_high;

_Thread_local struct pthread __wasilibc_pthread_self;
static _Thread_local void* specific_values[PTHREAD_KEYS_MAX];

/// Memory that is never touched costs nothing, but all stacks together must fit in 4 GiB.
unsigned __default_stacksize = 4 << 20;
unsigned __default_guardsize = 0;

void __ferry_init_thread(pthread_t thread, int id) {
  *thread = (struct pthread){.self = thread,
                             .prev = thread,
                             .next = thread,
                             .tid = id,
                             .detach_state = DT_JOINABLE,
                             .tsd = *IN_THREAD(thread, specific_values),
                             .robust_list.head = &thread->robust_list.head,
                             .locale = &libc.global_locale};
}

/// After the constructor of workers.threads.c, and before all others.
__attribute__((constructor(2))) static void init_main_thread(void) {
  const pthread_t self = __pthread_self();
  if (self->self == NULL) __ferry_init_thread(self, main_thread_id);
  self->stack = &__stack_high;
  self->stack_size = &__stack_high - &__stack_low;
}

pthread_t pthread_self(void) { return __pthread_self(); }
thrd_t thrd_current(void) { return __pthread_self(); }

// The default attributes never change, so they need no lock.
void __acquire_ptc(void) {}
void __release_ptc(void) {}

void __do_cleanup_push(struct __ptcb* handler) {
  handler->__next = __pthread_self()->cancelbuf;
  __pthread_self()->cancelbuf = handler;
}

void __do_cleanup_pop(struct __ptcb* handler) { __pthread_self()->cancelbuf = handler->__next; }

/// For a program that has no keys.
weak void __pthread_tsd_run_dtors(void) {}
