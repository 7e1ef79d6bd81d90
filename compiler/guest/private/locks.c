// Makes the C library's own lock into one that a thread may take twice.
#include "compiler/guest/private/locks.h"

#include "compiler/guest/musl.h"

#include <lock.h>

static volatile int words[library_lock_count] __attribute__((unused));
static _Thread_local bool is_held[library_lock_count];

bool __ferry_lock_library(LibraryLock lock) {
  if (!FERRY_THREADS || is_held[lock]) return false;
  LOCK(&words[lock]);
  return is_held[lock] = true;
}

void __ferry_unlock_library(LibraryLock lock, bool acquired) {
  if (!acquired) return;
  is_held[lock] = false;
  UNLOCK(&words[lock]);
}
