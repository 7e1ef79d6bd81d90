// What -fstack-protector needs. Debian builds the compiler's own runtime with it, so 128-bit
// division and std::format need these too.
#include <stdint.h>

// A fixed value keeps runs alike on device and server. String functions stop at these bytes.
__attribute__((weak)) uintptr_t __stack_chk_guard = 0xff0a0d00;

__attribute__((weak)) _Noreturn void __stack_chk_fail(void) { __builtin_trap(); }
