// Stands in for the imports that atomics and thread-local variables lower to, in a program with no
// parallel region. Such a program then runs on any WASI runtime.
#include <stdint.h>
#include <string.h>

// See thread_errno.c.
_Alignas(64) int errno;
extern int __ferry_errno __attribute__((alias("errno")));

uint32_t __ferry_omp_worker(void) { return 0; }
void __ferry_omp_fence(void) {}
void __ferry_omp_lock(uint32_t* word) { *word = 1; }
void __ferry_omp_unlock(uint32_t* word) { *word = 0; }

int __ferry_omp_try_lock(uint32_t* word) {
  const uint32_t was_held = *word;
  *word = 1;
  return was_held == 0;
}

uint64_t __ferry_omp_atomic_load(const void* address, uint32_t size) {
  if (size == 1) return *(const uint8_t*)address;
  if (size == 2) return *(const uint16_t*)address;
  return size == 4 ? *(const uint32_t*)address : *(const uint64_t*)address;
}

uint64_t __ferry_omp_atomic_exchange(void* address, uint32_t size, uint64_t value) {
  const uint64_t old = __ferry_omp_atomic_load(address, size);
  memcpy(address, &value, size);
  return old;
}

uint64_t __ferry_omp_atomic_add(void* address, uint32_t size, uint64_t value) {
  return __ferry_omp_atomic_exchange(address, size, __ferry_omp_atomic_load(address, size) + value);
}

uint64_t __ferry_omp_atomic_compare_exchange(void* address, uint32_t size, uint64_t expected,
                                             uint64_t value) {
  const uint64_t old = __ferry_omp_atomic_load(address, size);
  return old == expected ? __ferry_omp_atomic_exchange(address, size, value) : old;
}
