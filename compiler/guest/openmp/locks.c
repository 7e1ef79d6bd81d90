// OpenMP's simple and nestable locks.
#include <omp.h>

#include "compiler/guest/imports.h"

void omp_init_lock(omp_lock_t* lock) { lock->word = 0; }
void omp_destroy_lock(omp_lock_t* lock) { (void)lock; }
void omp_set_lock(omp_lock_t* lock) { __ferry_omp_lock(&lock->word); }
void omp_unset_lock(omp_lock_t* lock) { __ferry_omp_unlock(&lock->word); }
int omp_test_lock(omp_lock_t* lock) { return __ferry_omp_try_lock(&lock->word); }

void omp_init_nest_lock(omp_nest_lock_t* lock) { *lock = (omp_nest_lock_t){0, 0, 0}; }
void omp_destroy_nest_lock(omp_nest_lock_t* lock) { (void)lock; }

void omp_init_lock_with_hint(omp_lock_t* lock, omp_lock_hint_t hint) {
  (void)hint;
  omp_init_lock(lock);
}

void omp_init_nest_lock_with_hint(omp_nest_lock_t* lock, omp_lock_hint_t hint) {
  (void)hint;
  omp_init_nest_lock(lock);
}

// A task may read `owner` without the lock, because no other ever stores its identity there.

void omp_set_nest_lock(omp_nest_lock_t* lock) {
  const int task = __ferry_omp_query(task_identity, 0);
  if (lock->owner != task) __ferry_omp_lock(&lock->word);
  lock->owner = task;
  ++lock->depth;
}

int omp_test_nest_lock(omp_nest_lock_t* lock) {
  const int task = __ferry_omp_query(task_identity, 0);
  if (lock->owner != task && !__ferry_omp_try_lock(&lock->word)) return 0;
  lock->owner = task;
  return ++lock->depth;
}

void omp_unset_nest_lock(omp_nest_lock_t* lock) {
  if (--lock->depth != 0) return;
  lock->owner = 0;
  __ferry_omp_unlock(&lock->word);
}
