/* wasi-libc's set has room for only eight signals. */
#ifndef __wasilibc___typedef_sigset_t_h
#define __wasilibc___typedef_sigset_t_h

typedef struct __sigset_t {
  __UINT64_TYPE__ __bits;
} sigset_t;

#endif
