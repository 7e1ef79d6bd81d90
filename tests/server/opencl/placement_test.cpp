// Where loops go, and what is remembered about them.

#include <gtest/gtest.h>

#include <array>

#include "server/opencl/lessons.hpp"

namespace ferry::opencl {
namespace {

LoopSituation situation(TimeEstimate threads, TimeEstimate device) {
  return {.timings = {threads, device}, .iterations = 1};
}

TEST(Placement, TimesTheThreadsAndThenTriesTheGpuIfItCouldWin) {
  EXPECT_FALSE(prefer_gpu(situation({}, {})));
  EXPECT_TRUE(prefer_gpu(situation({1e-2, 1}, {})));
  EXPECT_FALSE(prefer_gpu(situation({1e-5, 1}, {})));
}

TEST(Placement, ForgivesEachSideAColdStart) {
  EXPECT_TRUE(prefer_gpu(situation({1e-2, 2}, {1, 1})));
  EXPECT_FALSE(prefer_gpu(situation({1e-2, 1}, {5e-3, 2})));
  EXPECT_TRUE(prefer_gpu(situation({1, 1}, {5e-3, 2})));
}

TEST(Placement, TakesTheQuickerWithTransfersCounted) {
  EXPECT_TRUE(prefer_gpu(situation({1e-2, 2}, {5e-3, 2})));
  EXPECT_FALSE(prefer_gpu(situation({1e-2, 2}, {2e-2, 2})));

  LoopSituation small = situation({1e-5, 2}, {4e-5, 2});
  EXPECT_FALSE(prefer_gpu(small));
  small.bytes_on_device = 1 << 20;
  EXPECT_TRUE(prefer_gpu(small));

  LoopSituation bulky = situation({1e-2, 2}, {5e-3, 2});
  bulky.bytes_left_behind = 100 << 20;
  EXPECT_FALSE(prefer_gpu(bulky));
  bulky.loops_so_far = 10;
  EXPECT_TRUE(prefer_gpu(bulky));
}

TEST(Lessons, PagesFollowTheArraysThatTheContextPointsAt) {
  using Context = std::array<uint32_t, 2>;
  const LoopPages low{PageSet({100, 110}), PageSet({100, 101})};
  const LoopPages high{PageSet({500, 510}), {}};
  LoopLessons first;
  first.needed(Context{100 * loop_page_size, 1}, low);
  first.needed(Context{500 * loop_page_size, 2}, high);
  first.ran_on_device(1000, 2);
  EXPECT_TRUE(first.take_news());
  EXPECT_FALSE(first.take_news());

  const LoopLessons later(first.serialize());
  EXPECT_EQ(later.pages(Context{100 * loop_page_size, 3}), low);
  EXPECT_EQ(later.pages(Context{500 * loop_page_size, 4}), high);
  EXPECT_EQ(later.pages(Context{900 * loop_page_size, 1}), LoopPages{});
  EXPECT_EQ(later.timings(900).device.seconds, 0.002);
  EXPECT_EQ(later.timings(10).device.samples, 0);
  EXPECT_EQ(LoopLessons("\xff nonsense").timings(900).device.samples, 0);
}

}  // namespace
}  // namespace ferry::opencl
