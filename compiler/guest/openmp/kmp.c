// The routines of LLVM's libomp that programs call when they see clang.
#include <omp.h>
#include <stdlib.h>

/// In milliseconds. It is advice on how long an idle thread spins, which Ferry decides for itself.
static int block_time = 200;

void kmp_set_blocktime(int milliseconds) { block_time = milliseconds > 0 ? milliseconds : 0; }
int kmp_get_blocktime(void) { return block_time; }

// Ferry prints none of libomp's warnings.
void kmp_set_warnings_on(void) {}
void kmp_set_warnings_off(void) {}

void* kmp_malloc(size_t size) { return malloc(size); }
void* kmp_aligned_malloc(size_t size, size_t alignment) { return aligned_alloc(alignment, size); }
void* kmp_calloc(size_t count, size_t size) { return calloc(count, size); }
void* kmp_realloc(void* block, size_t size) { return realloc(block, size); }
void kmp_free(void* block) { free(block); }
