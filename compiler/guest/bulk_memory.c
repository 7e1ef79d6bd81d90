// Replaces the C library's copying loops with one instruction each, for calls inside libraries.
#include <string.h>

// With bulk memory enabled, the builtins compile to memory.copy and memory.fill and not to calls.

__attribute__((weak)) void* memcpy(void* restrict to, const void* restrict from, size_t size) {
  return __builtin_memcpy(to, from, size);
}

__attribute__((weak)) void* memmove(void* to, const void* from, size_t size) {
  return __builtin_memmove(to, from, size);
}

__attribute__((weak)) void* memset(void* to, int byte, size_t size) {
  return __builtin_memset(to, byte, size);
}
