// Linux's call for random bytes.
#include <sys/random.h>

#include "compiler/guest/host.h"

ssize_t getrandom(void* buffer, size_t size, unsigned flags) {
  if (flags & ~(GRND_NONBLOCK | GRND_RANDOM)) return posix_result(EINVAL);
  if (size > INT32_MAX) size = INT32_MAX;
  return posix_result(__wasi_random_get(buffer, size)) == 0 ? (ssize_t)size : -1;
}
