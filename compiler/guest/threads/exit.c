// pthread_exit, which unwinds the thread as on Linux, and so needs WebAssembly's exceptions.
#include "compiler/guest/threads/self.h"

#include <setjmp.h>
#include <threads.h>

/// See libc/setjmp.c.
extern _Thread_local struct __jmp_buf_tag* __ferry_thread_start;

/// Without this default, the linker would take the C++ library's.
weak void* __ferry_call_thread(void* (*function)(void*), void* argument) {
  return function(argument);
}

void* __ferry_run_thread(void* (*function)(void*), void* argument) {
  jmp_buf start;
  if (setjmp(start) == 0) {
    __ferry_thread_start = start;
    __pthread_self()->result = __ferry_call_thread(function, argument);
  }
  __ferry_thread_start = NULL;
  return __pthread_self()->result;
}

/// For a program that starts no thread.
weak void __ferry_wait_for_threads(void) {}

void pthread_exit(void* result) {
  const pthread_t self = __pthread_self();
  self->canceldisable = PTHREAD_CANCEL_DISABLE;
  self->result = result;
  for (struct __ptcb* handler; (handler = self->cancelbuf) != NULL;) {
    self->cancelbuf = handler->__next;
    handler->__f(handler->__x);
  }
  if (__ferry_thread_start != NULL) longjmp(__ferry_thread_start, 1);
  if (self->tid != main_thread_id) abort();

  __pthread_tsd_run_dtors();
  a_store(&self->detach_state, DT_EXITED);
  __wake(&self->detach_state, 1, 1);
  __ferry_wait_for_threads();
  exit(0);
}

void thrd_exit(int result) { pthread_exit((void*)(intptr_t)result); }
