// The order in which a device tries a cluster's nodes.
#include "vm/offload/policy/itinerary.hpp"

#include <gmock/gmock.h>

#include <set>

namespace ferry {
namespace {

const std::vector<std::string> nodes{"a:1", "b:1", "c:1"};

TEST(Itinerary, OneServerHasNoAlternative) {
  Itinerary itinerary(0);
  EXPECT_FALSE(itinerary.advance(std::nullopt, {}));
  EXPECT_EQ(itinerary.node(), "");
}

TEST(Itinerary, TriesEachNodeOnceAndThenStartsOver) {
  Itinerary itinerary(1);
  std::vector<std::string> tried;
  while (itinerary.advance(std::nullopt, nodes)) tried.push_back(itinerary.node());
  EXPECT_THAT(tried, testing::ElementsAre("b:1", "c:1", "a:1"));
  EXPECT_EQ(itinerary.node(), "");
}

TEST(Itinerary, ComesBackToStayWhenSentToADeadNode) {
  Itinerary itinerary(0);
  ASSERT_TRUE(itinerary.advance("b:1", {}));
  EXPECT_EQ(itinerary.node(), "b:1");
  ASSERT_TRUE(itinerary.advance(std::nullopt, {}));
  EXPECT_EQ(itinerary.node(), "");
  EXPECT_TRUE(itinerary.placed());
}

TEST(Itinerary, IsNotSentRoundForEver) {
  Itinerary itinerary(0);
  for (unsigned i = 0; i < 100; ++i, itinerary.settle()) {
    ASSERT_TRUE(itinerary.advance("a:1", nodes));
  }
  unsigned detours = 0;
  while (itinerary.advance("a:1", nodes)) ++detours;
  EXPECT_EQ(detours, Itinerary::max_detours);
}

TEST(Itinerary, ReachesEveryNodeOfALongListInTime) {
  std::vector<std::string> many;
  while (many.size() < 32) many.push_back(std::to_string(many.size()) + ":1");
  Itinerary itinerary(5);
  std::set<std::string> tried;
  for (int round = 0; round < 3; ++round) {
    while (itinerary.advance(std::nullopt, many)) tried.insert(itinerary.node());
  }
  EXPECT_EQ(tried.size(), many.size());
}

}  // namespace
}  // namespace ferry
