// Prints what a call gives in a form that is the same with every C library.
#pragma once

#include <errno.h>
#include <stdio.h>

// clang-format off
static const char* error_name(void) {
#define NAME(error) \
  if (errno == error) return #error;
  NAME(EACCES) NAME(EAGAIN) NAME(EBADF) NAME(EBUSY) NAME(EEXIST) NAME(EINVAL) NAME(EISDIR) NAME(ELOOP)
  NAME(ENODEV) NAME(ENOENT) NAME(ENOMEM) NAME(ENOSYS) NAME(ENOTDIR) NAME(ENOTSUP) NAME(EPERM) NAME(ERANGE)
  NAME(EROFS) NAME(ESPIPE)
  return "another error";
}

// clang-format on

static void show(const char* call, long long result) {
  if (result == -1) {
    printf("%s: %s\n", call, error_name());
  } else {
    printf("%s: %lld\n", call, result);
  }
}

#define SHOW(call) show(#call, (long long)(call))
/// For a call whose result is a descriptor or an address.
#define TRY(call) show(#call, (long)(call) == -1 ? -1 : 0)
#define TRY_POINTER(call) show(#call, (call) == NULL ? -1 : 0)
