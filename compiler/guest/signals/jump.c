// sigsetjmp and siglongjmp, which also keep the mask of signals.
#include <setjmp.h>
#include <stddef.h>

// Only a program that uses signals has these, and in any other the mask never changes.
__attribute__((weak)) void __ferry_save_mask(unsigned long long* mask);
__attribute__((weak)) void __ferry_restore_mask(const unsigned long long* mask);

struct __jmp_buf_tag* __ferry_with_mask(sigjmp_buf place, int saves_mask) {
  place->__has_mask = saves_mask && __ferry_save_mask != NULL;
  if (place->__has_mask) __ferry_save_mask(&place->__mask);
  return place;
}

void siglongjmp(sigjmp_buf place, int value) {
  if (place->__has_mask && __ferry_restore_mask != NULL) __ferry_restore_mask(&place->__mask);
  _longjmp(place, value);
}
