/* Adds what programs expect of glibc's allocator. */
#ifndef FERRY_MALLOC_H
#define FERRY_MALLOC_H

#include_next <malloc.h>

#ifdef __cplusplus
extern "C" {
#endif

void* memalign(size_t alignment, size_t size);
void* valloc(size_t size);
int malloc_trim(size_t kept);

#ifdef __cplusplus
}
#endif

#endif
