/* setjmp and longjmp, which the compiler turns into WebAssembly's exceptions. */
#ifndef _SETJMP_H
#define _SETJMP_H

#include <features.h>

typedef struct __jmp_buf_tag {
  void* __call;
  unsigned __label;
  struct {
    void* __place;
    int __value;
  } __thrown;
  int __has_mask;
  unsigned long long __mask;
} jmp_buf[1];
typedef jmp_buf sigjmp_buf;

#ifdef __cplusplus
extern "C" {
#endif

int setjmp(jmp_buf) __attribute__((__returns_twice__));
void longjmp(jmp_buf, int) __attribute__((__noreturn__));
void _longjmp(jmp_buf, int) __attribute__((__noreturn__));
void siglongjmp(sigjmp_buf, int) __attribute__((__noreturn__));
struct __jmp_buf_tag* __ferry_with_mask(sigjmp_buf, int);

#ifdef __cplusplus
}
#endif

/* The compiler knows only the one name. */
#define setjmp setjmp
#define _setjmp setjmp
#define sigsetjmp(place, saves_mask) setjmp(__ferry_with_mask(place, saves_mask))

#endif
