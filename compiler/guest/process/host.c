// Requests to Ferry, which travel in a standard call. See request_descriptor in vm/wasi/abi.hpp.
#include "compiler/guest/host.h"

enum { request_descriptor = 0x7fe44e01 };

static uint64_t host_buffer(const void* address, size_t size) {
  return ADDRESS(address) | (uint64_t)size << 32;
}

bool __ferry_is_host(void) {
  // Threads that race here store the same answer.
  static volatile enum { unknown, ferry, other } host;
  if (host == unknown) host = __wasi_fd_advise(request_descriptor, 0, 0, 0) == 0 ? ferry : other;
  return host == ferry;
}

int __ferry_request(const char* name, size_t name_size, const uint64_t* arguments, size_t size) {
  if (!__ferry_is_host()) return ENOSYS;
  return __wasi_fd_advise(request_descriptor, host_buffer(name, name_size),
                          host_buffer(arguments, size), 0);
}
