// Stands in for the imports that atomics and locks lower to, in a program with no parallel region.
// In a serial program the atomics here compile to plain accesses, so it runs on any WASI runtime.
#include <stdint.h>

#define ORDER __ATOMIC_SEQ_CST

/// The value of `operation` on the integer `object`, which is `size` bytes at `address`.
#define ON(Integer, operation)       \
  ({                                 \
    Integer* const object = address; \
    (uint64_t)(operation);           \
  })
#define ON_OBJECT(operation)             \
  (size == 4   ? ON(uint32_t, operation) \
   : size == 8 ? ON(uint64_t, operation) \
   : size == 1 ? ON(uint8_t, operation)  \
               : ON(uint16_t, operation))

uint32_t __ferry_omp_worker(void) { return 0; }
void __ferry_omp_fence(void) { __atomic_thread_fence(ORDER); }

uint64_t __ferry_omp_atomic_load(void* address, uint32_t size) {
  return ON_OBJECT(__atomic_load_n(object, ORDER));
}

uint64_t __ferry_omp_atomic_exchange(void* address, uint32_t size, uint64_t value) {
  return ON_OBJECT(__atomic_exchange_n(object, value, ORDER));
}

uint64_t __ferry_omp_atomic_add(void* address, uint32_t size, uint64_t value) {
  return ON_OBJECT(__atomic_fetch_add(object, value, ORDER));
}

uint64_t __ferry_omp_atomic_compare_exchange(void* address, uint32_t size, uint64_t expected,
                                             uint64_t value) {
  return ON_OBJECT(__sync_val_compare_and_swap(object, expected, value));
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
