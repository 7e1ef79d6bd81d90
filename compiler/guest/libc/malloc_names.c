// The allocator's other names. They lie apart from it, and so serve a program's own allocator too.
#include <malloc.h>
#include <stdlib.h>

void* __libc_malloc(size_t size) { return malloc(size); }
void* __libc_calloc(size_t count, size_t size) { return calloc(count, size); }
void __libc_free(void* block) { free(block); }

/// WebAssembly's memory never shrinks.
int malloc_trim(size_t kept) {
  (void)kept;
  return 0;
}
