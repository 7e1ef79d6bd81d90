// Gives the arguments and the environment pages of their own. Memory travels in whole pages, so
// they would otherwise go with any call that uses the first blocks of the heap.
//
// The buffers that the C library offers stay unused.
#include <stdlib.h>
#include <wasi/api.h>

#include "compiler/guest/pages.h"

typedef __wasi_errno_t GetSizes(__wasi_size_t* count, __wasi_size_t* bytes);
typedef __wasi_errno_t GetStrings(uint8_t** pointers, uint8_t* buffer);

GetStrings __original___wasi_args_get, __original___wasi_environ_get;

__attribute__((always_inline)) static inline __wasi_errno_t get_apart(GetSizes* get_sizes,
                                                                      GetStrings* get_strings,
                                                                      uint8_t** pointers) {
  __wasi_size_t count = 0;
  __wasi_size_t bytes = 0;
  const __wasi_errno_t error = get_sizes(&count, &bytes);
  if (error != __WASI_ERRNO_SUCCESS) return error;
  // A program that brings its own allocator may have no aligned_alloc.
  const uintptr_t block = (uintptr_t)malloc(round_up_to_page(bytes) + page_size);
  if (block == 0) return __WASI_ERRNO_NOMEM;
  return get_strings(pointers, (uint8_t*)round_up_to_page(block));
}

__wasi_errno_t __wasi_args_get(uint8_t** pointers, uint8_t* offered) {
  (void)offered;
  return get_apart(__wasi_args_sizes_get, __original___wasi_args_get, pointers);
}

__wasi_errno_t __wasi_environ_get(uint8_t** pointers, uint8_t* offered) {
  (void)offered;
  return get_apart(__wasi_environ_sizes_get, __original___wasi_environ_get, pointers);
}
