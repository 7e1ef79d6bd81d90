// What the compiler calls in place of setjmp and longjmp. A function that calls setjmp catches
// every longjmp that passes, and asks whether the jump is to one of its own labels.
#include <setjmp.h>

enum { longjmp_tag = 1 };

/// The jump that is under way, if one is that skips C++'s cleanups.
static _Thread_local void* jump;

/// Where pthread_exit jumps to, which alone runs the cleanups on its way. It is null in the main
/// thread and in OpenMP's helpers.
_Thread_local struct __jmp_buf_tag* __ferry_thread_start;

void __wasm_setjmp(jmp_buf place, unsigned label, void* call) {
  place->__call = call;
  place->__label = label;
}

unsigned __wasm_setjmp_test(jmp_buf place, void* call) {
  jump = 0;
  return place->__call == call ? place->__label : 0;
}

_Noreturn void __wasm_longjmp(jmp_buf place, int value) {
  place->__thrown.__place = place;
  place->__thrown.__value = value == 0 ? 1 : value;
  jump = place == __ferry_thread_start ? 0 : &place->__thrown;
  __builtin_wasm_throw(longjmp_tag, &place->__thrown);
}

/// See compiler/pass/jumps.cpp.
void __ferry_resume_jump(void) {
  if (jump != 0) __builtin_wasm_throw(longjmp_tag, jump);
}

void _longjmp(jmp_buf place, int value) { __wasm_longjmp(place, value); }
