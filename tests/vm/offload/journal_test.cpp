// Tracking changes, and rolling a call back.
#include "vm/offload/sync/journal.hpp"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/tools.hpp"
#include "vm/offload/sync/page_watch.hpp"
#include "vm/offload/sync/upload.hpp"

namespace ferry {
namespace {

using testing::ElementsAre;

class Tracking : public testing::Test {
 protected:
  static constexpr uint32_t page_count = 256 * sync_pages_per_page;

  Tracking() {
    EXPECT_EQ(instance.initialize(), Trap::none);
    journal.attach(memory);
  }

  void fill(uint32_t address, uint32_t size, uint8_t value) {
    std::memset(memory.writable(address, size), value, size);
  }

  /// The size of the patch that brings the expected pages up to date.
  size_t send(PageSpan span, const std::optional<std::vector<Range>>& proven = {}) {
    journal.begin({});
    Upload upload(journal, learned, page_count, {}, {}, proven);
    PageSet expected;
    expected.insert(span);
    stale = upload.begin(expected);
    size_t size = 0;
    for (PagesChunk chunk{{}, {}, true}; chunk.more; size += chunk.patch.size()) {
      chunk = upload.next_chunk(1 << 20);
    }
    journal.end();
    return size;
  }

  std::shared_ptr<const Module> module =
      load_module(test::assemble(R"((module (memory 256) (data (i32.const 4100) "hello")))"));
  Instance instance{module, {}, {.watch_writes = true}};
  Memory& memory = instance.memory();
  Journal journal{*module, 4 * sync_page_size};
  WorkingSet learned;
  std::vector<uint32_t> stale;
};

TEST_F(Tracking, NothingThatTheServerKnowsTravels) {
  fill(4100, 1, 'h');
  fill(8192, 8192, 0);
  EXPECT_EQ(send({0, page_count}), 0);
  fill(4101, 1, 'a');
  EXPECT_EQ(send({0, page_count}), 4);
  fill(4101, 1, 'a');
  EXPECT_EQ(send({0, page_count}), 0);
}

TEST_F(Tracking, APageIsAnnouncedStaleOnce) {
  fill(40960, 1, 1);
  send({});
  EXPECT_THAT(stale, ElementsAre(10));
  fill(40960, 1, 2);
  send({});
  EXPECT_THAT(stale, ElementsAre());
}

TEST_F(Tracking, UnderAProofOnlyItsRangesTravelAndThePageStaysDirty) {
  fill(0, 4096, 1);
  EXPECT_EQ(send({0, 1}, {{{100, 8, true, false}}}), 10);
  EXPECT_EQ(send({0, 1}, {{{100, 8, true, false}}}), 0);
  send({});
  EXPECT_THAT(stale, ElementsAre(0));
  EXPECT_GT(send({0, 1}), 4080);
}

TEST_F(Tracking, ALargeMemoryCostsATenthOfItsSizeAndStillTravelsByLines) {
  constexpr uint32_t size = page_count * sync_page_size;
  fill(0, size, 1);
  send({0, page_count});
  for (uint32_t page = 0; page < page_count; ++page) fill(page * sync_page_size + 9, 1, 2);
  EXPECT_LE(journal.tracker().held_bytes(), size * 0.11 + (512 << 10));
  EXPECT_LE(send({0, page_count}), page_count * 133);
  EXPECT_EQ(journal.tracker().held_bytes(), 0);
}

TEST_F(Tracking, ASweepKeepsFewDigestsAndItsEndIsNoticed) {
  constexpr uint32_t half = page_count / 2;
  fill(0, page_count * sync_page_size, 1);
  send({0, page_count});
  for (uint32_t page = 0; page < half + 5; ++page) fill(page * sync_page_size, sync_page_size, 2);
  EXPECT_LE(journal.tracker().held_bytes(), 32 * sync_page_size + half / 16 * 256);
  for (uint32_t page = half + 5; page < page_count; ++page) fill(page * sync_page_size, 1, 2);
  const size_t sent = send({0, page_count});
  EXPECT_GE(sent, (half + 5) * sync_page_size);
  EXPECT_LE(sent, (half + 16) * (sync_page_size + 4) + half * 133);
}

TEST_F(Tracking, APageThatWasOnlyReadAheadIsLearnedTheSecondTime) {
  const auto call_that_misses = [&](uint32_t page) {
    fill(10 * sync_page_size, 3 * sync_page_size, static_cast<uint8_t>(page));
    journal.begin({});
    Upload upload(journal, learned, page_count, {}, {}, {});
    upload.begin({});
    upload.next_chunk(1 << 20);
    upload.fetch({page, page + 1});
    EXPECT_EQ(upload.next_chunk(1 << 20).fresh.back(), 12);
    journal.end();
  };
  call_that_misses(10);
  EXPECT_THAT(learned.pages.members(), ElementsAre(10));
  call_that_misses(11);
  EXPECT_THAT(learned.pages.members(), ElementsAre(10, 11, 12));
}

TEST_F(Tracking, ATransactionShowsOldBytesAndRollsBack) {
  fill(0, 1, 5);
  journal.begin({});
  fill(0, 9000, 7);
  ASSERT_TRUE(memory.grow(1));
  fill(256 * page_size, 1, 7);
  EXPECT_EQ(journal.snapshot(0)[0], 5);
  EXPECT_EQ(journal.snapshot(1)[4], 'h');
  journal.roll_back();
  journal.end();
  EXPECT_EQ(memory.pages(), 256);
  EXPECT_EQ(memory.data()[0], 5);
  EXPECT_EQ(memory.data()[4100], 'h');
  EXPECT_EQ(memory.data()[8999], 0);
  EXPECT_THAT(journal.tracker().dirty().members(), ElementsAre(0));
}

TEST_F(Tracking, AnUndoLogPastItsLimitSettlesTheCallOnTheDevice) {
  fill(0, 6 * sync_page_size, 1);
  send({0, 6});
  Journal::Log log;
  const CallId id = journal.begin({}, {{}, {}, &log});
  fill(0, 4 * sync_page_size, 2);
  EXPECT_TRUE(journal.open(id));
  fill(0, 6 * sync_page_size, 2);
  EXPECT_FALSE(journal.open(id));
  EXPECT_EQ(log.overflow, Journal::Overflow::limit);
  EXPECT_EQ(journal.tracker().dirty().count(), 6);
}

TEST_F(Tracking, AnUndoLogAsksForMoreUntilItIsRefused) {
  fill(0, 6 * sync_page_size, 1);
  uint64_t asked = 0;
  Journal::Log log;
  journal.begin({}, {[&] { return std::min<uint64_t>(++asked, 2) * sync_page_size; }, false, &log});
  for (uint32_t page = 0; page < 6; ++page) fill(page * sync_page_size, sync_page_size / 2, 2);
  EXPECT_FALSE(journal.open());
  EXPECT_EQ(log.overflow, Journal::Overflow::allowance);
  EXPECT_EQ(log.pages_copied, 2);
  EXPECT_NEAR(log.density.value_or(0), 0.5, 0.01);
}

TEST_F(Tracking, TheProgramGetsTheMemoryThatALogAndTwinsHold) {
  constexpr uint32_t half = page_count / 2 * sync_page_size;
  uint64_t free = UINT32_MAX;
  Instance other{module, {}, {.watch_writes = true}};
  Journal roomy{*module, UINT32_MAX, MemoryGauge([&] { return free; })};
  roomy.attach(other.memory());
  const auto write = [&](uint32_t from, uint32_t size) { other.memory().writable(from, size); };
  free = 12 << 20;
  write(0, half);
  Journal::Log log;
  roomy.begin({}, {{}, {}, &log});
  write(0, half / 2);
  EXPECT_TRUE(roomy.open());
  // Pages that were never written need no copy, but they do take memory.
  free = 6 << 20;
  write(half, half);
  EXPECT_FALSE(roomy.open());
  EXPECT_EQ(log.overflow, Journal::Overflow::free_memory);

  const CallId id = roomy.begin({});
  EXPECT_EQ(roomy.stage(id, 1000), Journal::Overflow::none);
  EXPECT_EQ(roomy.stage(id, 3 << 20), Journal::Overflow::free_memory);
  EXPECT_EQ(roomy.tracker().held_bytes(), 0);
}

TEST_F(Tracking, WatchingTellsWhatRecursAndWhatWouldComeBack) {
  ExpectedPages pages;
  pages.lacking.insert(PageSpan{10, 110});
  pages.written = pages.lacking;
  std::mt19937 random(1);
  std::generate_n(memory.writable(10 * sync_page_size, 100 * sync_page_size), 100 * sync_page_size,
                  std::ref(random));
  PageWatch watch;
  TransferEstimate estimate;
  std::optional<size_t> written;
  const auto next_call = [&] {
    Situation situation;
    situation.forecast.server_guessed = true;
    situation.forecast.pages_written = written;
    PageCounts counts = watch.count(journal, pages);
    EXPECT_TRUE(estimate.watch_due(0));
    counts.density = watch.begin(journal, pages, false);
    estimate.describe(situation, counts);
    return situation;
  };
  const Situation first = next_call();
  EXPECT_EQ(first.recurring_bytes, first.upload_bytes);
  EXPECT_EQ(first.result_bytes, 100 * sync_page_size);
  EXPECT_FALSE(first.result_observed);
  fill(10 * sync_page_size, 1, 1);
  written = watch.pages_written(journal);
  estimate.watched(written.value(), journal.pages_in_use(), 0);
  for (uint32_t page = 11; page < 35; ++page) fill(page * sync_page_size, 1, 1);
  const Situation second = next_call();
  EXPECT_NEAR(second.recurring_bytes, 25 * sync_page_size, 1000);
  EXPECT_EQ(second.result_bytes, sync_page_size);
  EXPECT_TRUE(second.result_observed);
}

TEST_F(Tracking, OnlyOneSideWinsARace) {
  Thread thread(instance);
  const CallId first = journal.begin({});
  EXPECT_TRUE(journal.settle_here());
  EXPECT_FALSE(journal.stop(first, thread));
  EXPECT_FALSE(thread.interrupted());
  EXPECT_TRUE(journal.stop(journal.begin({}), thread));
  EXPECT_FALSE(journal.settle_here());
  EXPECT_TRUE(thread.interrupted(Interrupt::race_lost));
  EXPECT_EQ(memory.writable(0, 1 << 20), nullptr) << "the loser's long writes need no log";
}

TEST_F(Tracking, APageWithPrivateBytesTravelsOnlyUnderAProofThatAvoidsThem) {
  fill(0, 4096, 1);
  journal.keep_private({1000, 1016});
  journal.keep_private({1010, 1020});
  EXPECT_EQ(send({0, 1}), 0);
  EXPECT_EQ(send({0, 1}, {{{1019, 8, true, false}}}), 0);
  EXPECT_EQ(send({0, 1}, {{{990, 10, true, false}, {1014, 1, true, false}}}), 0);
  EXPECT_EQ(send({0, 1}, {{{1020, 8, true, false}}}), 11);
}

}  // namespace
}  // namespace ferry
