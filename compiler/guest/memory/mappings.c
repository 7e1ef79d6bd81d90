// mmap and its relatives. A mapping takes its addresses from malloc, and Ferry maps a file over
// them.
#include "compiler/guest/musl.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/guest/host.h"
#include "lock.h"

/// Programs assume Linux's pages, so mappings can be cut at these. They begin at one of PAGESIZE.
enum { small_page = 4096 };
/// From this size on it pays to have Ferry supply pages of zeroes, which cost no RAM.
enum { large_range = 16 << 20 };

/// The state of a small page. Its lowest bits are PROT_READ and PROT_WRITE.
enum { access_bits = PROT_READ | PROT_WRITE, is_mapped = 4, is_file = 8, is_shared = 16 };

/// As Sharing in vm/wasi/file_mappings.hpp.
enum { shares_nothing, shares_reading, shares_writing };

/// The addresses of one call of mmap. They are freed when none of them is mapped any more.
struct block {
  struct block* next;
  char* start;
  size_t pages;
  uint8_t states[];
};

/// Some pages of one block.
struct range {
  char* start;
  size_t pages;
  uint8_t* states;
};

static struct block* blocks;
static volatile int blocks_lock[1] __attribute__((unused));

static size_t pages_for(size_t size) { return size / small_page + (size % small_page != 0); }

/// The part of `block` that lies in the `pages` from `address` on.
static struct range overlap(struct block* block, const void* address, size_t pages) {
  const size_t own = (uintptr_t)block->start / small_page, wanted = (uintptr_t)address / small_page;
  const size_t first = own > wanted ? own : wanted;
  const size_t end = own + block->pages < wanted + pages ? own + block->pages : wanted + pages;
  if (first >= end) return (struct range){0};
  return (struct range){(char*)(first * small_page), end - first, block->states + (first - own)};
}

/// Has no pages unless one block holds them all.
static struct range find_range(const void* address, size_t size) {
  for (struct block* block = blocks; block != NULL; block = block->next) {
    const struct range range = overlap(block, address, pages_for(size));
    if (range.pages == pages_for(size)) return range;
  }
  return (struct range){0};
}

static bool any_has(struct range range, int bits) {
  for (size_t i = 0; i < range.pages; ++i) {
    if (range.states[i] & bits) return true;
  }
  return false;
}

static bool all_have(struct range range, int bits) {
  for (size_t i = 0; i < range.pages; ++i) {
    if ((range.states[i] & bits) != bits) return false;
  }
  return true;
}

/// Leaves zeroes that belong to no file.
static int clear_range(struct range range) {
  const size_t size = range.pages * small_page;
  const bool has_file = any_has(range, is_file);
  if (has_file || size >= large_range) {
    const int error = REQUEST(mapping_clear, ADDRESS(range.start), size);
    if (error == 0 || has_file) return error;
  }
  memset(range.start, 0, size);
  return 0;
}

/// Other runtimes cannot map files, so a mapping that need not reach its file is a copy.
static int copy_file(struct range range, int fd, off_t offset) {
  const size_t size = range.pages * small_page;
  size_t done = 0;
  for (ssize_t got = 1; got != 0 && done < size; done += got) {
    got = pread(fd, range.start + done, size - done, offset + done);
    if (got < 0) return errno;
  }
  memset(range.start + done, 0, size - done);
  return 0;
}

static int fill_range(struct range range, int access, int flags, int fd, off_t offset) {
  const bool shares = (flags & MAP_TYPE) != MAP_PRIVATE;
  const bool writes_through = shares && (access & PROT_WRITE);
  int state = is_mapped | access | (shares ? is_shared : 0);
  int error;
  if (flags & MAP_ANONYMOUS) {
    error = clear_range(range);
  } else if (__ferry_is_host()) {
    state |= is_file;
    const int sharing = writes_through ? shares_writing : shares ? shares_reading : shares_nothing;
    error =
        REQUEST(mapping_open, ADDRESS(range.start), range.pages * small_page, fd, offset, sharing);
  } else {
    error = writes_through ? ENODEV : copy_file(range, fd, offset);
  }
  if (error == 0) memset(range.states, state, range.pages);
  return error;
}

static void free_unused_blocks(void) {
  for (struct block** link = &blocks; *link != NULL;) {
    struct block* block = *link;
    if (any_has((struct range){block->start, block->pages, block->states}, is_mapped)) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    free(block->start);
    free(block);
  }
}

/// The host's pages may be larger than the small ones, so a block fills whole pages of PAGESIZE.
static struct range add_block(size_t size) {
  const size_t whole = (size + PAGESIZE - 1) / PAGESIZE * PAGESIZE;
  struct block* block = whole < size ? NULL : calloc(1, sizeof *block + whole / small_page);
  char* start = block == NULL ? NULL : aligned_alloc(PAGESIZE, whole);
  if (start == NULL) return free(block), (struct range){0};
  // A program may count on zeroes up to the end of the page that sysconf has told it of.
  const size_t used = pages_for(size) * small_page;
  memset(start + used, 0, whole - used);
  block->next = blocks;
  block->start = start;
  block->pages = whole / small_page;
  blocks = block;
  return (struct range){start, pages_for(size), block->states};
}

void* mmap(void* address, size_t size, int access, int flags, int fd, off_t offset) {
  const int fixing = MAP_FIXED | MAP_FIXED_NOREPLACE;
  int error = 0;
  if (size == 0 || (flags & MAP_TYPE) == 0 || (flags & MAP_TYPE) > MAP_SHARED_VALIDATE ||
      offset % small_page != 0 || ((flags & fixing) && (uintptr_t)address % small_page != 0)) {
    error = EINVAL;
  } else if ((access & ~access_bits) || (flags & (MAP_GROWSDOWN | MAP_HUGETLB | MAP_SYNC))) {
    error = ENOTSUP;
  }
  if (error != 0) return errno = error, MAP_FAILED;

  LOCK(blocks_lock);
  const struct range range = flags & fixing ? find_range(address, size) : add_block(size);
  if (range.pages == 0) {
    error = ENOMEM;
  } else if ((flags & MAP_FIXED_NOREPLACE) && any_has(range, is_mapped)) {
    error = EEXIST;
  } else {
    error = fill_range(range, access, flags, fd, offset);
  }
  if (error != 0) free_unused_blocks();
  UNLOCK(blocks_lock);
  return posix_result(error) == 0 ? range.start : MAP_FAILED;
}

int munmap(void* address, size_t size) {
  if (size == 0 || (uintptr_t)address % small_page != 0) return posix_result(EINVAL);
  int error = 0;
  LOCK(blocks_lock);
  for (struct block* block = blocks; block != NULL && error == 0; block = block->next) {
    const struct range range = overlap(block, address, pages_for(size));
    if (any_has(range, is_file) || range.pages >= large_range / small_page)
      error = clear_range(range);
    if (error == 0 && range.pages != 0) memset(range.states, 0, range.pages);
  }
  free_unused_blocks();
  UNLOCK(blocks_lock);
  return posix_result(error);
}

/// Runs `action` on a mapped range, and gives the result of a POSIX function. Memory that is not
/// from mmap is a range without pages.
static int with_range(const void* address, size_t size, int (*action)(struct range, int),
                      int argument) {
  if ((uintptr_t)address % small_page != 0) return posix_result(EINVAL);
  if ((uint64_t)(uintptr_t)address + size > (uint64_t)__builtin_wasm_memory_size(0) * PAGESIZE)
    return posix_result(ENOMEM);
  if (size == 0) return 0;
  LOCK(blocks_lock);
  const struct range range = find_range(address, size);
  const int error = all_have(range, is_mapped) ? action(range, argument) : ENOMEM;
  UNLOCK(blocks_lock);
  return posix_result(error);
}

/// WebAssembly cannot take access away. Nor can a file's mapping begin to write through.
static int protect_range(struct range range, int access) {
  if ((access & ~access_bits) || (range.pages == 0 && access != access_bits)) return ENOTSUP;
  for (size_t i = 0; i < range.pages; ++i) {
    const int state = range.states[i];
    const bool reaches_file = (state & is_file) && (state & is_shared);
    if ((state & access_bits & ~access) || (reaches_file && (access & ~state & PROT_WRITE)))
      return ENOTSUP;
  }
  for (size_t i = 0; i < range.pages; ++i) range.states[i] |= access;
  return 0;
}

int mprotect(void* address, size_t size, int access) {
  return with_range(address, size, protect_range, access);
}

static int sync_range(struct range range, int flags) {
  if (!(flags & MS_SYNC) || !any_has(range, is_file)) return 0;
  return REQUEST(mapping_sync, ADDRESS(range.start), range.pages * small_page);
}

int msync(void* address, size_t size, int flags) {
  if ((flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) || ((flags & MS_ASYNC) && (flags & MS_SYNC)))
    return posix_result(EINVAL);
  return with_range(address, size, sync_range, flags);
}

static int advise_range(struct range range, int advice) {
  switch (advice) {
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_FREE:
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_COLD:
    case MADV_PAGEOUT:
      return 0;
    case MADV_DONTNEED:
      // This one changes what private pages hold: they lose what was written to them.
      if (range.pages == 0) return EINVAL;
      if (all_have(range, is_shared) || !any_has(range, PROT_WRITE)) return 0;
      return any_has(range, is_file | is_shared) ? EINVAL : clear_range(range);
  }
  return EINVAL;
}

int madvise(void* address, size_t size, int advice) {
  return with_range(address, size, advise_range, advice);
}

int posix_madvise(void* address, size_t size, int advice) {
  if (advice < POSIX_MADV_NORMAL || advice > POSIX_MADV_DONTNEED) return EINVAL;
  return madvise(address, size, MADV_NORMAL) == 0 ? 0 : errno;
}

// Nothing is ever locked into RAM, as for a process whose RLIMIT_MEMLOCK is zero.

int mlock(const void* address, size_t size) {
  return (void)address, posix_result(size == 0 ? 0 : EPERM);
}
int mlockall(int flags) { return (void)flags, posix_result(EPERM); }
int munlock(const void* address, size_t size) { return (void)address, (void)size, 0; }
int munlockall(void) { return 0; }
