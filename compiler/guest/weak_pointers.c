// The two operations on a shared_ptr's counts that are inside the C++ library, made atomic. The
// compiler's pass sees to those in its headers.
#include <stddef.h>

#include "compiler/guest/imports.h"

/// std::__shared_weak_count. Each number is one less than the count.
typedef struct {
  const void* virtual_table;
  int32_t owners;
  int32_t watchers;
} Counts;

Counts* share(Counts* counts) __asm__("__wrap__ZNSt3__219__shared_weak_count4lockEv");
void stop_watching(Counts* counts) __asm__(
    "__wrap__ZNSt3__219__shared_weak_count14__release_weakEv");
void stop_watching_alone(Counts* counts) __asm__(
    "__real__ZNSt3__219__shared_weak_count14__release_weakEv");

/// Null if there is no owner left.
Counts* share(Counts* counts) {
  for (uint32_t guess = 0; guess != UINT32_MAX;) {
    const uint32_t found =
        __ferry_omp_atomic_compare_exchange(&counts->owners, 4, guess, guess + 1);
    if (found == guess) return counts;
    guess = found;
  }
  return NULL;
}

void stop_watching(Counts* counts) {
  if (__ferry_omp_atomic_add(&counts->watchers, 4, -1) != 0) return;
  counts->watchers = 0;
  stop_watching_alone(counts);
}
