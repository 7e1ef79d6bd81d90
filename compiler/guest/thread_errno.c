// An `errno` for each worker, laid out as the compiler's pass lays out any thread-local variable.
//
// The C library was built for one thread, and uses the first copy by the name `errno`. The driver
// turns each of its uses into a call of one of the three functions here.
#include "compiler/guest/imports.h"

typedef struct {
  _Alignas(64) int value;
} Copy;

Copy __ferry_errno[max_team_size];
extern int errno __attribute__((alias("__ferry_errno")));

__attribute__((used)) int* __ferry_errno_address(void) {
  return &__ferry_errno[__ferry_omp_worker()].value;
}

// `zero` is the address operand of the instruction that the call replaces.

__attribute__((used)) int __ferry_errno_load(int zero) {
  (void)zero;
  return *__ferry_errno_address();
}

__attribute__((used)) void __ferry_errno_store(int zero, int value) {
  (void)zero;
  *__ferry_errno_address() = value;
}
