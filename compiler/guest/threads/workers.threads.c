// Gives each of OpenMP's helpers its thread-local variables, in a program with a parallel region.
// The host finds the blocks by the two globals of worker_globals.threads.s.
#include "compiler/guest/threads/self.h"

#include "compiler/guest/imports.h"
#include "compiler/guest/libc/errno.h"

enum { wasm_page = 65536, cache_line = 64 };

void __ferry_set_worker_tls(uintptr_t base, size_t stride);

/// The driver asks for this symbol. It runs first, while the main thread's variables are as new.
__attribute__((constructor(1), used)) void __ferry_prepare_workers(void) {
  // The linker runs the constructors before each export of a module that has no entry point.
  if (libc.threaded) return;
  const size_t size = __builtin_wasm_tls_size();
  const size_t alignment = __builtin_wasm_tls_align();
  const size_t unit = alignment > cache_line ? alignment : cache_line;
  const size_t stride = (size + unit - 1) / unit * unit;
  const uint64_t pages = ((uint64_t)stride * (max_team_size - 1) + wasm_page - 1) / wasm_page;
  const size_t first_page = pages < wasm_page ? __builtin_wasm_memory_grow(0, pages) : SIZE_MAX;
  if (first_page == SIZE_MAX) __builtin_trap();
  // Worker 0 is the main thread, which keeps its own block.
  const uintptr_t base = first_page * wasm_page - stride;

  // New memory holds zeroes, so a large array costs a helper nothing until it uses it.
  const uint32_t* initial = __builtin_wasm_tls_base();
  for (size_t word = 0; word < (size + 3) / 4; ++word) {
    for (int worker = 1; initial[word] != 0 && worker < max_team_size; ++worker) {
      ((uint32_t*)(base + worker * stride))[word] = initial[word];
    }
  }

  __ferry_init_thread(__pthread_self(), main_thread_id);
  const uintptr_t offset = (uintptr_t)__pthread_self() - (uintptr_t)initial;
  for (int worker = 1; worker < max_team_size; ++worker) {
    const pthread_t helper = (pthread_t)(base + worker * stride + offset);
    __ferry_init_thread(helper, first_helper_id + worker);
    __ferry_list_thread(helper);
    *IN_THREAD(helper, __ferry_errno_address) = &__ferry_errno[worker].value;
  }
  __ferry_start_locking();
  __ferry_set_worker_tls(base, stride);
}
