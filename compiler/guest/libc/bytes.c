// Copies and fills bytes with one instruction each, and compares them eight at a time.
#include <stdint.h>
#include <string.h>

// With bulk memory enabled, the builtins compile to memory.copy and memory.fill and not to calls.

void* memcpy(void* restrict to, const void* restrict from, size_t size) {
  return __builtin_memcpy(to, from, size);
}

void* memmove(void* to, const void* from, size_t size) { return __builtin_memmove(to, from, size); }

void* memset(void* to, int byte, size_t size) { return __builtin_memset(to, byte, size); }

int memcmp(const void* left, const void* right, size_t size) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) Word;
  const unsigned char* l = left;
  const unsigned char* r = right;
  for (; size >= sizeof(Word) && *(const Word*)l == *(const Word*)r; size -= sizeof(Word)) {
    l += sizeof(Word);
    r += sizeof(Word);
  }
  for (; size != 0; --size, ++l, ++r) {
    if (*l != *r) return *l - *r;
  }
  return 0;
}
