// How the C library calls Ferry for what WASI lacks. The functions are those of ferry.posix.v1.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <wasi/api.h>

/// Declares an import. A module that has one runs only on Ferry.
#define POSIX_IMPORT(name) __attribute__((import_module("ferry.posix.v1"), import_name(#name)))

/// Calls the function `name` through a standard call, so that the module stays plain WASI. Gives an
/// error number, which is ENOSYS on another runtime. Pass pointers through ADDRESS.
#define REQUEST(name, ...)                                            \
  __ferry_request(#name, sizeof #name - 1, (uint64_t[]){__VA_ARGS__}, \
                  sizeof((uint64_t[]){__VA_ARGS__}))
#define ADDRESS(pointer) ((uintptr_t)(pointer))

int __ferry_request(const char* name, size_t name_size, const uint64_t* arguments, size_t size);

/// Whether the runtime is Ferry. It is asked once.
bool __ferry_is_host(void);

/// Turns an error number into the result of a POSIX function.
static inline int posix_result(int error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}
