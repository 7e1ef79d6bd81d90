// The older name of aligned_alloc, which wasi-libc leaves out.
#include <malloc.h>
#include <stdlib.h>

__attribute__((weak)) void* memalign(size_t alignment, size_t size) {
  return aligned_alloc(alignment, size);
}
