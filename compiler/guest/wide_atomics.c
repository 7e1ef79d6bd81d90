// Atomic access to objects of more than eight bytes, such as a complex number, under one lock.
#include <stdbool.h>
#include <string.h>

#include "compiler/guest/imports.h"

// The compiler calls these by names that C code may not define directly.
void wide_load(size_t size, const void* object, void* value, int order) __asm__("__atomic_load");
void wide_store(size_t size, void* object, const void* value, int order) __asm__("__atomic_store");
void wide_exchange(size_t size, void* object, const void* value, void* old,
                   int order) __asm__("__atomic_exchange");
bool wide_compare_exchange(size_t size, void* object, void* expected, const void* value, int order,
                           int failure_order) __asm__("__atomic_compare_exchange");

static uint32_t lock;

static void copy_locked(void* to, const void* from, size_t size) {
  __ferry_omp_lock(&lock);
  memcpy(to, from, size);
  __ferry_omp_unlock(&lock);
}

void wide_load(size_t size, const void* object, void* value, int order) {
  (void)order;
  copy_locked(value, object, size);
}

void wide_store(size_t size, void* object, const void* value, int order) {
  (void)order;
  copy_locked(object, value, size);
}

void wide_exchange(size_t size, void* object, const void* value, void* old, int order) {
  (void)order;
  __ferry_omp_lock(&lock);
  memcpy(old, object, size);
  memcpy(object, value, size);
  __ferry_omp_unlock(&lock);
}

bool wide_compare_exchange(size_t size, void* object, void* expected, const void* value, int order,
                           int failure_order) {
  (void)order, (void)failure_order;
  __ferry_omp_lock(&lock);
  const bool same = memcmp(object, expected, size) == 0;
  memcpy(same ? object : expected, same ? value : object, size);
  __ferry_omp_unlock(&lock);
  return same;
}
