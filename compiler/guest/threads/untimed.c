// Locks and waits that have no time limit. musl passes a null time to its timed ones, so that any
// function that takes a mutex would seem to read the clock, and would stay on the device. Here its
// sources are compiled again, with a wait that cannot.
#include "compiler/guest/threads/self.h"

int __pthread_mutex_trylock(pthread_mutex_t* mutex);
int __pthread_mutex_unlock(pthread_mutex_t* mutex);
int __pthread_rwlock_tryrdlock(pthread_rwlock_t* lock);
int __pthread_rwlock_trywrlock(pthread_rwlock_t* lock);
int __pthread_setcancelstate(int state, int* old);
void __pthread_testcancel(void);

/// A wait on a condition is a point at which the thread can be cancelled.
static int wait_cancellably(volatile int* word, int value) {
  if (__ferry_futex_wait == NULL) return __ferry_wait_untimed(word, value);
  return __ferry_futex_wait(word, value, -1) == -ECANCELED ? ECANCELED : 0;
}

#undef weak_alias
#define weak_alias(old, name) struct name##_is_defined_elsewhere
#define __timedwait(word, value, ...) __ferry_wait_untimed(word, value)
#define __timedwait_cp(word, value, ...) wait_cancellably(word, value)
#define __pthread_mutex_timedlock __ferry_lock_mutex
#define __pthread_rwlock_timedrdlock __ferry_lock_for_reading
#define __pthread_rwlock_timedwrlock __ferry_lock_for_writing
#define __pthread_cond_timedwait __ferry_wait_for_condition
#define __private_cond_signal __ferry_unused_signal
#include <libc-top-half/musl/src/thread/pthread_cond_timedwait.c>
#include <libc-top-half/musl/src/thread/pthread_mutex_timedlock.c>
#include <libc-top-half/musl/src/thread/pthread_rwlock_timedrdlock.c>
#include <libc-top-half/musl/src/thread/pthread_rwlock_timedwrlock.c>

int __pthread_mutex_lock(pthread_mutex_t* mutex) { return __ferry_lock_mutex(mutex, NULL); }
int __pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return __ferry_lock_for_reading(lock, NULL); }
int __pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return __ferry_lock_for_writing(lock, NULL); }

int pthread_mutex_lock(pthread_mutex_t* mutex) __attribute__((alias("__pthread_mutex_lock")));
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) __attribute__((alias("__pthread_rwlock_rdlock")));
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) __attribute__((alias("__pthread_rwlock_wrlock")));

int pthread_cond_wait(pthread_cond_t* restrict condition, pthread_mutex_t* restrict mutex) {
  return __ferry_wait_for_condition(condition, mutex, NULL);
}
