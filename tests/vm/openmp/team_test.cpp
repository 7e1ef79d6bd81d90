// Teams, shared loops, locks, and how a region ends when something goes wrong.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/vm/openmp/native_guest.hpp"
#include "vm/openmp/shared_loop.hpp"

namespace ferry::omp::test {
namespace {

using enum Import;

constexpr uint32_t word = NativeGuest::stack_top;
constexpr Schedule schedules[] = {Schedule::fixed, Schedule::dynamic, Schedule::guided};

class Teams : public testing::Test {
 protected:
  uint64_t size_for(uint32_t threads) {
    uint64_t size = 0;
    const auto note_size = [&](Member self) {
      if (self(single) != 0) size = self(team_size);
    };
    EXPECT_TRUE(guest.parallel(note_size, threads));
    return size;
  }

  NativeGuest guest{{.workers = 4}};
};

TEST(LoopShare, EverySchedulePartitionsRandomLoops) {
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    const uint64_t count = random() % 200;
    const uint64_t chunk = round % 5 == 0 ? UINT64_MAX : random() % 9;
    const uint32_t size = 1 + random() % 9;
    LoopProgress progress;
    std::vector<int> claims(count);
    for (uint32_t member = 0; member < size; ++member) {
      LoopShare share(schedules[round % 3], count, chunk, member, size, &progress);
      for (Range range = share.claim(); range.size() != 0; range = share.claim()) {
        for (uint64_t i = range.first; i < range.end; ++i) ++claims.at(i);
      }
    }
    ASSERT_EQ(claims, std::vector<int>(count, 1)) << "round " << round;
  }
}

TEST_F(Teams, HaveTheSizeAskedFor) {
  EXPECT_EQ(size_for(0), 4U);
  EXPECT_EQ(size_for(6), 6U);
  EXPECT_EQ(size_for(6 | at_most), 4U);
  EXPECT_EQ(size_for(2 | at_most), 2U);
}

TEST_F(Teams, ShrinkToFitWhatIsLeftOfTheStack) {
  guest.set_stack(0, {0, 40 << 10});
  EXPECT_EQ(size_for(4), 2U);
}

TEST_F(Teams, MembersGetStacksApartBelowTheCallers) {
  Stack stacks[4];
  ASSERT_TRUE(guest.parallel([&](Member self) { stacks[self.worker] = guest.stack(self.worker); }));
  EXPECT_LE(stacks[0].pointer, NativeGuest::stack_top);
  for (int member = 1; member < 4; ++member) {
    EXPECT_LT(stacks[member].low, stacks[member].pointer);
    EXPECT_LE(stacks[member].pointer, stacks[member - 1].low);
  }
  EXPECT_EQ(guest.stack(0).pointer, NativeGuest::stack_top);
  EXPECT_EQ(guest.stack(0).low, 0U);
}

TEST_F(Teams, ALoopMergesItsPartials) {
  using Arguments = NativeGuest::Arguments;
  const uint32_t body = guest.define([&](Member, Arguments range) {
    for (uint64_t i = range[1]; i < range[2]; ++i) guest.at<uint64_t>(range[3]) += i;
  });
  const uint32_t init =
      guest.define([&](Member, Arguments places) { guest.at<uint64_t>(places[1]) = 0; });
  const uint32_t merge = guest.define([&](Member, Arguments places) {
    guest.at<uint64_t>(places[0]) += guest.at<uint64_t>(places[1]);
  });
  for (const Schedule schedule : schedules) {
    guest.at<uint64_t>(word) = 0;
    guest.main()(parallel_for, body, 0, 1000, init, merge, word, 8, schedule, 7, 0, 0);
    EXPECT_EQ(guest.at<uint64_t>(word), 999U * 1000 / 2);
  }
}

TEST_F(Teams, MembersMayBeManyLoopsApart) {
  std::vector<int> visits(40 * 10);
  ASSERT_TRUE(guest.parallel([&](Member self) {
    for (uint64_t loop = 0; loop < 40; ++loop) {
      self(loop_begin, schedules[loop % 3], 10, 1);
      while (uint64_t size = self(loop_claim)) {
        while (size-- != 0) ++visits[loop * 10 + self(loop_first) + size];
      }
    }
  }));
  EXPECT_EQ(visits, std::vector<int>(400, 1));
}

TEST_F(Teams, OrderedIterationsTakeTurns) {
  std::vector<uint64_t> order;
  ASSERT_TRUE(guest.parallel([&](Member self) {
    self(loop_begin, Schedule::dynamic, 60, 1);
    while (self(loop_claim) != 0) {
      self(ordered_wait);
      order.push_back(self(loop_first));
      self(ordered_next);
    }
  }));
  EXPECT_EQ(order.size(), 60U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_F(Teams, LocksExcludeAndAtomicsAdd) {
  int guarded = 0;
  ASSERT_TRUE(guest.parallel([&](Member self) {
    for (int i = 0; i < 1000; ++i) {
      self(lock, word);
      ++guarded;
      self(unlock, word);
      self(atomic_add, word + 8, 2, 1);
    }
  }));
  EXPECT_EQ(guarded, 4000);
  EXPECT_EQ(guest.at<uint16_t>(word + 8), 4000);
}

TEST_F(Teams, AtomicsRefuseBadAddressesAndSizes) {
  EXPECT_THROW(guest.main()(atomic_load, 0xfffffff8, 8), Trapped);
  EXPECT_THROW(guest.main()(atomic_load, word, 3), Trapped);
  guest.runtime.reset();
  EXPECT_THROW(guest.main()(atomic_load, word + 2, 4), Trapped);
  EXPECT_STREQ(guest.runtime.misuse(), "an atomic variable or a lock is not aligned");
}

TEST_F(Teams, ATrapReleasesThoseAtABarrierOrALock) {
  guest.at<uint32_t>(word) = 1;
  EXPECT_FALSE(guest.parallel([](Member self) {
    if (self.worker == 3) throw Trapped{};
    self.worker == 1 ? self(lock, word) : self(barrier);
  }));
  EXPECT_EQ(guest.runtime.misuse(), nullptr);
  EXPECT_EQ(size_for(0), 4U);
}

TEST_F(Teams, CancellingEndsADeadlockAndTheNextRegionRuns) {
  guest.at<uint32_t>(word) = 1;
  EXPECT_FALSE(guest.parallel([&](Member self) {
    self(serial_begin);
    if (self.worker == 2) guest.cancel = true;
    self(lock, word);
  }));
  guest.cancel = false;
  EXPECT_FALSE(guest.runtime.in_region());
  EXPECT_EQ(size_for(0), 4U);
}

}  // namespace
}  // namespace ferry::omp::test
