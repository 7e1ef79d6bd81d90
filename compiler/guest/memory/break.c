// The program break. malloc does not use it, and both grow the same memory.
#include <unistd.h>

#include "compiler/guest/host.h"

enum { wasm_page_size = 65536 };

/// The break moves within a stretch of memory that it has to itself.
static uint64_t break_start, break_now, break_end;

static uint64_t memory_end(void) {
  return (uint64_t)__builtin_wasm_memory_size(0) * wasm_page_size;
}

/// If something else has grown the memory meanwhile, a new stretch begins after it.
static bool extend_stretch(uint64_t wanted) {
  const bool is_last = break_end == memory_end();
  const uint64_t missing = is_last ? break_now + wanted - break_end : wanted;
  const size_t pages = (missing + wasm_page_size - 1) / wasm_page_size;
  const size_t old_pages = __builtin_wasm_memory_grow(0, pages);
  if (old_pages == SIZE_MAX) return false;
  const uint64_t start = (uint64_t)old_pages * wasm_page_size;
  if (start != break_end) break_start = break_now = start;
  break_end = start + (uint64_t)pages * wasm_page_size;
  return true;
}

void* sbrk(intptr_t increment) {
  // Until it has moved, it follows the memory's end.
  if (break_start == break_end) break_start = break_now = break_end = memory_end();
  if (increment < 0 && (uint64_t)-(int64_t)increment > break_now - break_start)
    return errno = ENOMEM, (void*)-1;
  while (increment > 0 && break_now + increment > break_end) {
    if (!extend_stretch(increment)) return errno = ENOMEM, (void*)-1;
  }
  char* old = (char*)(uintptr_t)break_now;
  break_now += (int64_t)increment;
  if (increment < 0) __builtin_memset(old + increment, 0, -increment);
  return old;
}

int brk(void* end) {
  char* now = sbrk(0);
  const intptr_t increment = (char*)end - now;
  if (increment > 0 && break_now + increment > break_end && break_end != memory_end())
    return posix_result(ENOMEM);
  return sbrk(increment) == now ? 0 : posix_result(ENOMEM);
}
