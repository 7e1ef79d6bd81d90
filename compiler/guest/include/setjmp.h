/* Refuses setjmp and longjmp by name where they are used. Including this header is harmless. */
#ifndef FERRY_SETJMP_H
#define FERRY_SETJMP_H

#define FERRY_NO_UNWINDING \
  __attribute__((unavailable("Ferry does not support setjmp and longjmp; see docs/compiling.md")))

typedef int jmp_buf[1];
typedef jmp_buf sigjmp_buf;

#ifdef __cplusplus
extern "C" {
#endif

int setjmp(jmp_buf place) FERRY_NO_UNWINDING;
int sigsetjmp(sigjmp_buf place, int save_mask) FERRY_NO_UNWINDING;
void longjmp(jmp_buf place, int value) FERRY_NO_UNWINDING;
void siglongjmp(sigjmp_buf place, int value) FERRY_NO_UNWINDING;

#ifdef __cplusplus
}
#endif

#undef FERRY_NO_UNWINDING

#endif
