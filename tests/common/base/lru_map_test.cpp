#include "common/base/lru_map.hpp"

#include <gmock/gmock.h>

namespace ferry::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(LruMap, ForgetsWhatWasUsedLongestAgo) {
  LruMap<char, int> map(2);
  map.use('a') = 1;
  map.use('b') = 2;
  EXPECT_EQ(map.use('a'), 1);
  EXPECT_THAT(map.find('b'), testing::Pointee(2));
  EXPECT_EQ(map.use('c'), 0);
  EXPECT_EQ(map.find('b'), nullptr);
  EXPECT_THAT(map.latest_first(), ElementsAre(Pair('c', 0), Pair('a', 1)));
  map.erase('c');
  map.erase('x');
  EXPECT_THAT(map.latest_first(), ElementsAre(Pair('a', 1)));
}

}  // namespace
}  // namespace ferry::test
