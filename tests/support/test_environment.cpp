// Unless a test or its user chooses otherwise, it starts no C compiler and leaves the home alone.
#include <cstdlib>

namespace {

[[gnu::constructor]] void set_test_environment() {
  ::setenv("FERRY_TIER", "interpreter", 0);
  ::setenv("FERRY_CACHE", FERRY_TEST_CACHE, 0);
}

}  // namespace
