#include "common/base/assert.hpp"

#include <gtest/gtest.h>

namespace ferry {
namespace {

TEST(AssertDeathTest, NamesThePlaceOfABrokenInvariant) {
  const int count = 1;
  FERRY_ASSERT(count == 1);
  EXPECT_DEATH(FERRY_ASSERT(count == 2), "assert_test.cpp:[0-9]+ failed");
}

}  // namespace
}  // namespace ferry
