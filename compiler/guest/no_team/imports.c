// Stands in for the imports that atomics and locks lower to, in a program with no parallel region.
// In a serial program the atomics here compile to plain accesses, so it runs on any WASI runtime.
#include <stdint.h>

#define ORDER __ATOMIC_SEQ_CST

/// Returns `operation` of the integer `object`, which is `size` bytes at `address`.
#define RETURN_AS(Integer, operation)   \
  {                                     \
    Integer* const object = address;    \
    return operation;                   \
  }
#define RETURN_BY_SIZE(operation)                 \
  if (size == 4) RETURN_AS(uint32_t, operation)   \
  if (size == 8) RETURN_AS(uint64_t, operation)   \
  if (size == 1) RETURN_AS(uint8_t, operation)    \
  RETURN_AS(uint16_t, operation)

uint32_t __ferry_omp_worker(void) { return 0; }
void __ferry_omp_fence(void) { __atomic_thread_fence(ORDER); }

uint64_t __ferry_omp_atomic_load(void* address, uint32_t size) {
  RETURN_BY_SIZE(__atomic_load_n(object, ORDER))
}

uint64_t __ferry_omp_atomic_exchange(void* address, uint32_t size, uint64_t value) {
  RETURN_BY_SIZE(__atomic_exchange_n(object, value, ORDER))
}

uint64_t __ferry_omp_atomic_add(void* address, uint32_t size, uint64_t value) {
  RETURN_BY_SIZE(__atomic_fetch_add(object, value, ORDER))
}

uint64_t __ferry_omp_atomic_compare_exchange(void* address, uint32_t size, uint64_t expected,
                                             uint64_t value) {
  RETURN_BY_SIZE(__sync_val_compare_and_swap(object, expected, value))
}

enum { unlocked, locked, awaited };

int __ferry_omp_try_lock(int* word) { return __sync_bool_compare_and_swap(word, unlocked, locked); }

void __ferry_omp_lock(int* word) {
  if (__ferry_omp_try_lock(word)) return;
#if FERRY_THREADS
  while (__atomic_exchange_n(word, awaited, ORDER) != unlocked) {
    __builtin_wasm_memory_atomic_wait32(word, awaited, -1);
  }
#endif
}

void __ferry_omp_unlock(int* word) {
#if FERRY_THREADS
  if (__atomic_exchange_n(word, unlocked, ORDER) == awaited) {
    __builtin_wasm_memory_atomic_notify(word, 1);
  }
#else
  *word = unlocked;
#endif
}
