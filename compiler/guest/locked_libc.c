// Makes the heap, the streams and C++'s local statics safe for several threads, which the C and
// C++ libraries were built without.
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "compiler/guest/imports.h"

/// Its owner may take it again, because these functions call one another.
typedef struct {
  _Alignas(64) uint32_t word;
  uint32_t owner;  ///< A worker's number plus one. Only that worker ever stores its own.
} Lock;

static Lock heap, streams, statics;

/// False if this worker had the lock already.
static bool acquire(Lock* lock) {
  const uint32_t self = __ferry_omp_worker() + 1;
  if (lock->owner == self) return false;
  __ferry_omp_lock(&lock->word);
  lock->owner = self;
  return true;
}

static void release(Lock* lock, bool acquired) {
  if (!acquired) return;
  lock->owner = 0;
  __ferry_omp_unlock(&lock->word);
}

#define FERRY_LOCKED(lock, Result, name, parameters, arguments) \
  Result __real_##name parameters;                              \
  Result __wrap_##name parameters {                             \
    const bool acquired = acquire(&lock);                       \
    Result result = __real_##name arguments;                    \
    release(&lock, acquired);                                   \
    return result;                                              \
  }
#define FERRY_LOCKED_VOID(lock, name, parameters, arguments) \
  void __real_##name parameters;                             \
  void __wrap_##name parameters {                            \
    const bool acquired = acquire(&lock);                    \
    __real_##name arguments;                                 \
    release(&lock, acquired);                                \
  }
#include "compiler/guest/locked_functions.def"

// A C++ local static has a 32-bit guard, whose lowest bit compiled code tests first. The lock is
// held while the variable is made, and the guard's top byte remembers whether it was newly taken.

typedef struct {
  _Alignas(4) uint8_t is_made;
  uint8_t unused[2];
  bool acquired;
} Guard;

int __wrap___cxa_guard_acquire(Guard* guard) {
  const bool acquired = acquire(&statics);
  if (guard->is_made) {
    release(&statics, acquired);
    return 0;
  }
  guard->acquired = acquired;
  return 1;
}

void __wrap___cxa_guard_release(Guard* guard) {
  __ferry_omp_atomic_exchange(&guard->is_made, 1, 1);
  release(&statics, guard->acquired);
}
