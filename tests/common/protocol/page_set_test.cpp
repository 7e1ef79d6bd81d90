#include "common/protocol/page_set.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace ferry {
namespace {

PageSet from_bits(uint32_t bits) {
  PageSet pages;
  for (uint32_t page = 32; page-- > 0;) {
    if ((bits >> page & 1) != 0) pages.insert(page);
  }
  return pages;
}

TEST(PageSet, AgreesWithBits) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const uint32_t a = random() >> 1 & random();
    const uint32_t b = random() << 1 | random();
    EXPECT_EQ(from_bits(a) | from_bits(b), from_bits(a | b));
    EXPECT_EQ(from_bits(a) & from_bits(b), from_bits(a & b));
    EXPECT_EQ(from_bits(a) - from_bits(b), from_bits(a & ~b));
    EXPECT_EQ(from_bits(a).widened(1), from_bits(a | a << 1 | a >> 1));
    EXPECT_EQ(from_bits(a).bridged(1), from_bits(a | (a << 1 & a >> 1)));
    EXPECT_EQ(from_bits(a).bytes(), page_address(std::popcount(a)));
    EXPECT_EQ(from_bits(a).contains(9), (a >> 9 & 1) != 0);
  }
}

TEST(PageSet, KeepsRunsThatCrossItsWords) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const uint32_t first = random() % 200;
    const PageSpan run{first, static_cast<uint32_t>(first + 1 + random() % 200)};
    EXPECT_EQ(PageSet(run).runs(), std::vector{run});
    EXPECT_EQ(PageSet(run).count(), run.count());
  }
}

TEST(PageSet, CoversBytesUpToTheEndOfMemory) {
  EXPECT_EQ(pages_of(4095, 2), (PageSpan{0, 2}));
  EXPECT_EQ(pages_of(UINT32_MAX, 1), (PageSpan{(1 << 20) - 1, 1 << 20}));
  EXPECT_EQ(pages_of(8192, 0), PageSpan{});
}

}  // namespace
}  // namespace ferry
