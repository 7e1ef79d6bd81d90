// Whether and when a thread can be cancelled.
#include "compiler/guest/threads/self.h"

/// Only a program that has pthread_cancel has this.
weak void __ferry_cancel_enabled(void);

int pthread_setcancelstate(int state, int* old) {
  if (state != PTHREAD_CANCEL_ENABLE && state != PTHREAD_CANCEL_DISABLE) return EINVAL;
  if (old != NULL) *old = __pthread_self()->canceldisable;
  __pthread_self()->canceldisable = state;
  if (state == PTHREAD_CANCEL_ENABLE && __ferry_cancel_enabled != NULL) __ferry_cancel_enabled();
  return 0;
}

/// WebAssembly cannot be unwound from just any instruction.
int pthread_setcanceltype(int type, int* old) {
  if (old != NULL) *old = PTHREAD_CANCEL_DEFERRED;
  return type == PTHREAD_CANCEL_DEFERRED       ? 0
         : type == PTHREAD_CANCEL_ASYNCHRONOUS ? ENOTSUP
                                               : EINVAL;
}
