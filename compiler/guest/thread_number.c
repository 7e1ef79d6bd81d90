// The routines that tell threads apart. They are alone in this file so that settings.c can see
// whether the program links them.
#include <omp.h>
#include <stdbool.h>

#include "compiler/guest/imports.h"

bool __ferry_tells_threads_apart = true;

int omp_get_thread_num(void) { return (int)__ferry_omp_thread_number(); }
int omp_get_ancestor_thread_num(int at) { return __ferry_omp_query(thread_at_level, at); }
