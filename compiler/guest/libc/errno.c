// Each thread's `errno`.
//
// Objects of Ferry 0.1.0 find theirs in `__ferry_errno` by the `worker` import, so that is where it
// lies for the main thread and for OpenMP's helpers.
#include "compiler/guest/libc/errno.h"

#include <errno.h>

#include "compiler/guest/imports.h"

#if FERRY_THREADS
WorkerErrno __ferry_errno[max_team_size];
_Thread_local int* __ferry_errno_address = &__ferry_errno[0].value;

int* __errno_location(void) { return __ferry_errno_address; }
#else
WorkerErrno __ferry_errno[1];

int* __errno_location(void) { return &__ferry_errno[0].value; }
#endif

// Objects that plain clang has made for WASI use this name.
#undef errno
extern int errno __attribute__((alias("__ferry_errno")));
