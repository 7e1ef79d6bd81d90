// What the C library keeps for each thread, beside musl's `struct pthread`.
#pragma once

#include "compiler/guest/musl.h"

#include <pthread_impl.h>
#include <stdint.h>

/// The host's own numbers for threads are smaller. OpenMP's helper w has the first plus w.
enum { first_helper_id = 0x20000000, main_thread_id = 0x3fffffff };

/// The address that `own`, a thread-local variable, has in another thread.
#define IN_THREAD(thread, own) \
  ((__typeof(&(own)))((uintptr_t)&(own) - (uintptr_t)__pthread_self() + (uintptr_t)(thread)))

/// Fills in the structure of a thread whose thread-local variables have their initial values.
void __ferry_init_thread(pthread_t thread, int id);

/// Adds a thread to the list of all. Needs the list's lock once other threads run.
void __ferry_list_thread(pthread_t thread);

/// Makes streams and the rest of the library take their locks from now on.
void __ferry_start_locking(void);

/// Runs the destructors of the calling thread's variables.
void __pthread_tsd_run_dtors(void);

/// As __wait, but it may return early. In a serial program it reports a deadlock.
int __ferry_wait_untimed(volatile int* word, int value);

/// Only a program that uses signals has this wait, which a handler or pthread_cancel can end. A
/// negative time has no limit. Gives zero or a negated error number.
weak int __ferry_futex_wait(volatile void* word, int value, int64_t nanoseconds);

/// Returns when every thread of pthread_create has ended.
void __ferry_wait_for_threads(void);

/// Calls a thread's function. The C++ library replaces it with one that reports exceptions.
void* __ferry_call_thread(void* (*function)(void*), void* argument);

/// Calls `__ferry_call_thread`. A program that has pthread_exit has one that it can leave.
void* __ferry_run_thread(void* (*function)(void*), void* argument);
