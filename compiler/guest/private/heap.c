// The heap of a program that has private memory. A block is wiped when it is freed, which ends its
// privacy, and a private block stays private when it moves.
//
// The linker redirects `free`, `realloc` and `ferry_keep_private` here. The private ranges are
// listed in the guest too, so that a call on a server can free other blocks without the device.
#include "compiler/guest/private/heap.h"

#include <errno.h>
#include <ferry.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/guest/pages.h"
#include "compiler/guest/private/locks.h"

FERRY_IMPORT("ferry.v1", "release_private")
void __ferry_release_private(void* address, size_t size);

void __real_ferry_keep_private(const void* address, size_t size);
void __real_free(void* block);
void* __real_realloc(void* block, size_t size);

// A program that brings its own allocator may lack these. Its blocks are then left as they are.
#pragma weak malloc_usable_size
#pragma weak aligned_alloc

typedef struct {
  uintptr_t from;
  uintptr_t to;
} Range;

/// The private ranges, ascending and apart. The heap's lock guards them.
static Range* ranges;
static size_t range_count;
static size_t range_capacity;

/// The index of the first range that ends after `address`.
static size_t range_after(uintptr_t address) {
  size_t low = 0;
  for (size_t high = range_count; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (ranges[middle].to > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// The first private range that overlaps `bytes`, or null.
static const Range* first_private(Range bytes) {
  const size_t index = range_after(bytes.from);
  return index < range_count && ranges[index].from < bytes.to ? &ranges[index] : NULL;
}

/// No range that is listed may overlap `added`.
static void list_range(Range added) {
  if (added.from >= added.to) return;
  if (range_count == range_capacity) {
    range_capacity = 2 * range_capacity + 8;
    Range* larger = malloc(range_capacity * sizeof(Range));
    // Going on would let a later realloc make a public copy.
    if (larger == NULL) abort();
    if (ranges != NULL) memcpy(larger, ranges, range_count * sizeof(Range));
    __real_free(ranges);
    ranges = larger;
  }
  const size_t index = range_after(added.from);
  memmove(ranges + index + 1, ranges + index, (range_count++ - index) * sizeof(Range));
  ranges[index] = added;
}

/// False if none of `bytes` was listed.
static bool unlist_range(Range bytes) {
  if (first_private(bytes) == NULL) return false;
  const size_t first = range_after(bytes.from);
  size_t end = first;
  while (end < range_count && ranges[end].from < bytes.to) ++end;
  const Range before = {ranges[first].from, bytes.from};
  const Range after = {bytes.to, ranges[end - 1].to};
  memmove(ranges + first, ranges + end, (range_count - end) * sizeof(Range));
  range_count -= end - first;
  list_range(before);
  list_range(after);
  return true;
}

static Range range_of(const void* address, size_t size) {
  const uintptr_t from = (uintptr_t)address;
  return (Range){from, size < UINTPTR_MAX - from ? from + size : UINTPTR_MAX};
}

void __wrap_ferry_keep_private(const void* address, size_t size) {
  __real_ferry_keep_private(address, size);
  const bool acquired = __ferry_lock_library(heap);
  unlist_range(range_of(address, size));
  list_range(range_of(address, size));
  __ferry_unlock_library(heap, acquired);
}

/// Needs the heap's lock.
static void wipe(void* bytes, size_t size) {
  memset(bytes, 0, size);
  if (unlist_range(range_of(bytes, size))) __ferry_release_private(bytes, size);
}

/// Every block is wiped, since a secret may have passed through it on its way to private memory.
void __wrap_free(void* block) {
  if (block == NULL) return;
  const bool acquired = __ferry_lock_library(heap);
  if (malloc_usable_size) wipe(block, malloc_usable_size(block));
  __real_free(block);
  __ferry_unlock_library(heap, acquired);
}

static void* new_block(size_t size, bool is_private) {
  if (!is_private) return malloc(size);
  if (size > SIZE_MAX - page_size) {
    errno = ENOMEM;
    return NULL;
  }
  size = size == 0 ? page_size : round_up_to_page(size);
  void* block = aligned_alloc(page_size, size);
  if (block != NULL) ferry_keep_private(block, size);
  return block;
}

/// The library's own realloc would free the old block before it could be wiped.
static void* resize(void* block, size_t size) {
  const size_t old_size = malloc_usable_size(block);
  const Range whole = range_of(block, old_size);
  const Range* secret = first_private(whole);
  // A private block can stay where it is only as far as it is private from its start.
  size_t room = old_size;
  if (secret != NULL && secret->from > whole.from) {
    room = 0;
  } else if (secret != NULL && secret->to < whole.to) {
    room = secret->to - whole.from;
  }
  if (size <= room && (size >= room / 2 || room <= page_size)) return block;

  // With some room to spare, a block that grows a little at a time is not copied each time.
  const bool is_private = secret != NULL;
  const size_t ample = size > room && size - room < room / 4 ? room + room / 4 : 0;
  void* moved = ample > size ? new_block(ample, is_private) : NULL;
  if (moved == NULL) moved = new_block(size, is_private);
  if (moved == NULL) return NULL;
  memcpy(moved, block, size < old_size ? size : old_size);
  __wrap_free(block);
  return moved;
}

void* __wrap_realloc(void* block, size_t size) {
  const bool acquired = __ferry_lock_library(heap);
  void* result = block != NULL && malloc_usable_size && aligned_alloc ? resize(block, size)
                                                                      : __real_realloc(block, size);
  __ferry_unlock_library(heap, acquired);
  return result;
}

/// Lies just before the pages that `__ferry_allocate_private` gives.
typedef struct {
  void* block;
  size_t size;
} Header;

void* __ferry_allocate_private(size_t size) {
  if (size > SIZE_MAX / 2) return NULL;
  size = round_up_to_page(size);
  Header* block = malloc(sizeof(Header) + page_size + size);
  if (block == NULL) return NULL;
  Header* pages = (Header*)round_up_to_page((uintptr_t)(block + 1));
  pages[-1] = (Header){block, size};
  ferry_keep_private(pages, size);
  return pages;
}

void __ferry_free_private(void* bytes) {
  if (bytes == NULL) return;
  const Header header = ((Header*)bytes)[-1];
  const bool acquired = __ferry_lock_library(heap);
  wipe(bytes, header.size);
  __real_free(header.block);
  __ferry_unlock_library(heap, acquired);
}
