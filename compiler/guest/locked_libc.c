// Makes the heap, the streams and C++'s local statics safe for several threads, which the C and
// C++ libraries were built without.
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "compiler/guest/imports.h"
#include "compiler/guest/library_locks.h"

typedef struct {
  _Alignas(64) uint32_t word;
  uint32_t owner;  ///< A worker's number plus one. Only that worker ever stores its own.
} Lock;

static Lock locks[library_lock_count];

bool __ferry_lock_library(LibraryLock lock) {
  const uint32_t self = __ferry_worker() + 1;
  if (locks[lock].owner == self) return false;
  __ferry_omp_lock(&locks[lock].word);
  locks[lock].owner = self;
  return true;
}

void __ferry_unlock_library(LibraryLock lock, bool acquired) {
  if (!acquired) return;
  locks[lock].owner = 0;
  __ferry_omp_unlock(&locks[lock].word);
}

// These are weak because a program with private memory has its own versions of a few.
#define FERRY_LOCKED(lock, Result, name, parameters, arguments) \
  Result __real_##name parameters;                              \
  __attribute__((weak)) Result __wrap_##name parameters {       \
    const bool acquired = __ferry_lock_library(lock);           \
    Result result = __real_##name arguments;                    \
    __ferry_unlock_library(lock, acquired);                     \
    return result;                                              \
  }
#define FERRY_LOCKED_VOID(lock, name, parameters, arguments) \
  void __real_##name parameters;                             \
  __attribute__((weak)) void __wrap_##name parameters {      \
    const bool acquired = __ferry_lock_library(lock);        \
    __real_##name arguments;                                 \
    __ferry_unlock_library(lock, acquired);                  \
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
  const bool acquired = __ferry_lock_library(statics);
  if (guard->is_made) {
    __ferry_unlock_library(statics, acquired);
    return 0;
  }
  guard->acquired = acquired;
  return 1;
}

void __wrap___cxa_guard_release(Guard* guard) {
  __ferry_omp_atomic_exchange(&guard->is_made, 1, 1);
  __ferry_unlock_library(statics, guard->acquired);
}
