// musl's qsort goes through qsort_r, with two indirect calls for each comparison. Here its source
// is compiled again, so that it makes one.
#include "compiler/guest/musl.h"

#include <stdlib.h>

typedef int (*Compare)(const void*, const void*);

#undef weak_alias
#define weak_alias(old, name) struct name##_is_defined_elsewhere
#define cmp(left, right, argument) ((Compare)(void*)cmp)(left, right)
#define __qsort_r __ferry_sort
#include <libc-top-half/musl/src/stdlib/qsort.c>

void qsort(void* base, size_t count, size_t size, Compare compare) {
  __ferry_sort(base, count, size, (cmpfun)(void*)compare, NULL);
}
