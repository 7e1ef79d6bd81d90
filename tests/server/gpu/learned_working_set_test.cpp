// What is remembered about a loop's pages.

#include <gtest/gtest.h>

#include <array>

#include "server/gpu/client/learned_working_set.hpp"

namespace ferry::opencl {
namespace {

TEST(Lessons, PagesFollowTheArraysThatTheContextPointsAt) {
  using Context = std::array<uint32_t, 2>;
  const LoopPages low{PageSet({100, 110}), PageSet({100, 101})};
  const LoopPages high{PageSet({500, 510}), {}};
  LearnedWorkingSet first;
  first.needed(Context{100 * sync_page_size, 1}, 1000, low);
  first.needed(Context{500 * sync_page_size, 2}, 1000, high);
  EXPECT_TRUE(first.take_news());
  EXPECT_FALSE(first.take_news());

  const LearnedWorkingSet later(first.serialize());
  EXPECT_EQ(later.pages(Context{100 * sync_page_size, 3}, 1000), low);
  EXPECT_EQ(later.pages(Context{500 * sync_page_size, 4}, 1000), high);
  EXPECT_EQ(later.pages(Context{900 * sync_page_size, 1}, 1000), LoopPages{});
  EXPECT_EQ(later.pages(Context{100 * sync_page_size, 3}, 10), LoopPages{});
  EXPECT_EQ(LearnedWorkingSet("\xff nonsense").pages(Context{100 * sync_page_size, 3}, 1000),
            LoopPages{});
}

}  // namespace
}  // namespace ferry::opencl
