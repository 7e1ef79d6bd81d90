// The order in which a device tries a cluster's nodes.
#include "vm/offload/client/failover_list.hpp"

#include <gmock/gmock.h>

#include <set>

namespace ferry {
namespace {

const std::vector<std::string> nodes{"a:1", "b:1", "c:1"};

TEST(FailoverList, OneServerHasNoAlternative) {
  FailoverList failover(0);
  EXPECT_FALSE(failover.advance(std::nullopt, {}));
  EXPECT_EQ(failover.node(), "");
}

TEST(FailoverList, TriesEachNodeOnceAndThenStartsOver) {
  FailoverList failover(1);
  std::vector<std::string> tried;
  while (failover.advance(std::nullopt, nodes)) tried.push_back(failover.node());
  EXPECT_THAT(tried, testing::ElementsAre("b:1", "c:1", "a:1"));
  EXPECT_EQ(failover.node(), "");
}

TEST(FailoverList, ComesBackToStayWhenSentToADeadNode) {
  FailoverList failover(0);
  ASSERT_TRUE(failover.advance("b:1", {}));
  EXPECT_EQ(failover.node(), "b:1");
  ASSERT_TRUE(failover.advance(std::nullopt, {}));
  EXPECT_EQ(failover.node(), "");
  EXPECT_TRUE(failover.placed());
}

TEST(FailoverList, IsNotSentRoundForEver) {
  FailoverList failover(0);
  for (unsigned i = 0; i < 100; ++i, failover.settle()) {
    ASSERT_TRUE(failover.advance("a:1", nodes));
  }
  unsigned detours = 0;
  while (failover.advance("a:1", nodes)) ++detours;
  EXPECT_EQ(detours, FailoverList::max_detours);
}

TEST(FailoverList, ReachesEveryNodeOfALongListInTime) {
  std::vector<std::string> many;
  while (many.size() < 32) many.push_back(std::to_string(many.size()) + ":1");
  FailoverList failover(5);
  std::set<std::string> tried;
  for (int round = 0; round < 3; ++round) {
    while (failover.advance(std::nullopt, many)) tried.insert(failover.node());
  }
  EXPECT_EQ(tried.size(), many.size());
}

}  // namespace
}  // namespace ferry
