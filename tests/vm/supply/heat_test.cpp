// What short runs leave for one another, and how long they may wait.
#include "vm/supply/heat.hpp"

#include <gmock/gmock.h>

namespace ferry {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(Heat, SurvivesItsNoteAndSortsItsFunctions) {
  const PackCodec codec(PackHeader::of("module", {}));
  const std::string note = Heat{{{1, 8ms}, {2, 0ms}, {3, 900ms}}, 40ms}.encode(codec);
  const Heat heat = Heat::decode(codec, note + "the rest of a longer note");
  EXPECT_THAT(heat.hot_functions(), ElementsAre(3, 1));
  EXPECT_THAT(heat.other_functions(), ElementsAre(2));
  EXPECT_EQ(heat.total(), 908ms);
  EXPECT_EQ(heat.wasted_wait, 40ms);
  EXPECT_TRUE(Heat::decode(codec, note.substr(0, note.size() - 1)).times.empty());
}

TEST(Heat, AFirstRunNeverWaitsAndALaterOneOnlyAsLongAsWasLost) {
  EXPECT_EQ(allowed_wait({}, 10s, 10s), 0ms);
  EXPECT_EQ(allowed_wait({{{1, 700ms}}}, 1s, 1s), 700ms);
}

TEST(Heat, ANearlyNativeRunWaitsOnlyAfterMuchHasBeenLost) {
  EXPECT_EQ(allowed_wait({{{1, 400ms}}}, 80ms, 1s), 0ms);
  EXPECT_EQ(allowed_wait({{{1, 3s}}}, 80ms, 1s), 3s);
}

TEST(Heat, WaitsInVainStayInProportion) {
  Heat heat;
  Heat::Duration waited{};
  for (int run = 0; run < 1000; ++run) {
    if (const Heat::Duration wait = allowed_wait(heat, 100ms, 100ms); wait > 0ms) {
      waited += heat.wasted_wait = wait;
    }
    heat.times[1] += 100ms;
  }
  EXPECT_LE(waited, 4 * heat.total());
  EXPECT_GE(heat.wasted_wait, heat.total() / 2);
}

}  // namespace
}  // namespace ferry
