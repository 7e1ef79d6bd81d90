// The numbers of clocks.
#pragma once

#include <stdint.h>
#include <time.h>

/// The unit of `times`, as on Linux.
enum { ticks_per_second = 100 };

/// Also takes the address of a number, which is what wasi-libc's own code and older objects pass.
/// Gives -1 if there is no such clock.
static inline int __ferry_clock_number(clockid_t clock) {
  const uintptr_t address = (uintptr_t)clock;
  const int is_address =
      address >= 1024 && address % 4 == 0 && address / 65536 < __builtin_wasm_memory_size(0);
  const unsigned number = is_address ? *(const unsigned*)address : (unsigned)clock;
  return number <= CLOCK_BOOTTIME ? (int)number : -1;
}
