#include "common/base/assert.hpp"

#include <cstdio>
#include <cstdlib>

namespace ferry {

void assertion_failed(const char* place) {
  std::fprintf(stderr, "ferry: the assertion at %s failed; this is a bug in Ferry\n", place);
  std::abort();
}

}  // namespace ferry
