// The older names of aligned_alloc.
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

void* memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }
void* valloc(size_t size) { return aligned_alloc(PAGESIZE, size); }
