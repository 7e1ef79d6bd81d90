// How paths are passed to Ferry.
#pragma once

#include <fcntl.h>
#include <string.h>

#include "compiler/guest/host.h"

/// Two arguments of a request.
#define PATH(text) ADDRESS(text), strlen(text)

/// WASI's lookup flags, from those of an *at function.
static inline uint32_t lookup_flags(int flags) {
  return flags & AT_SYMLINK_NOFOLLOW ? 0 : __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW;
}

/// The descriptor that a path such as /dev/stdout stands for, or -1.
static inline int descriptor_named(const char* path) {
  static const char* const names[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
  for (int fd = 0; fd < 3; ++fd) {
    if (strcmp(path, names[fd]) == 0) return fd;
  }
  return -1;
}
