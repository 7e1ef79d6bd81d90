// The order in which compiles start and give way, and which entries leave a full cache.
#include "server/gateway/compile/compile_queue.hpp"

#include <gmock/gmock.h>

#include <future>
#include <list>

#include "common/base/cache_folder.hpp"
#include "common/base/error.hpp"
#include "tests/support/eventually.hpp"

namespace ferry {
namespace {

using Phase = CompileState::Phase;
using testing::ElementsAre;
using testing::IsEmpty;

/// Each word is a compile: its token, its program, and whether it is waiting (w), running (r),
/// running with nobody waiting for it (u), or stopping (s). Later words have started later.
std::string step(const std::vector<std::string>& words, uint64_t slots, uint64_t quota = 100) {
  std::list<CompileState> states;
  std::vector<const CompileState*> line;
  for (const std::string& word : words) {
    const Phase started = word[2] == 's' ? Phase::stopping : Phase::running;
    states.push_back({word.substr(0, 1), quota, word.substr(1, 1),
                      word[2] == 'w' ? Phase::waiting : started, word[2] == 'u' ? 0U : 1U,
                      line.size()});
    line.push_back(&states.back());
  }
  const std::optional<CompileStep> next = next_compile_step(line, slots);
  if (!next) return "none";
  return fmt::format("{} {}", next->action == CompileStep::Action::start ? "start" : "stop",
                     next->index);
}

TEST(CompilePolicy, AFreeSlotGoesToWhoeverHasFewest) {
  EXPECT_EQ(step({"A1w", "B1w"}, 1), "start 0");
  EXPECT_EQ(step({"A1r", "A1w", "A2w"}, 2), "start 2");
  EXPECT_EQ(step({"A1r", "A2w", "A3w", "B1w"}, 2), "start 3");
  EXPECT_EQ(step({"A1r", "A2w"}, 2, 1), "none");
}

TEST(CompilePolicy, WorkThatNobodyWaitsForRunsOnlyInASpareSlot) {
  EXPECT_EQ(step({"A1u", "A1u"}, 2), "none");
  EXPECT_EQ(step({"A1u", "B1w"}, 2), "start 1");
  EXPECT_EQ(step({"A1u", "A2r", "B1w"}, 2), "stop 0");
  EXPECT_EQ(step({"A1u", "A1s", "B1w"}, 2), "none");
  // A token at its quota can take a slot only from itself.
  EXPECT_EQ(step({"A1u", "B1u", "A2w"}, 3, 1), "stop 0");
  EXPECT_EQ(step({"A1r", "B1u", "A2w"}, 2, 1), "none");
}

TEST(CompilePolicy, MoreThanAFairShareGivesWayButAFairOneDoesNot) {
  EXPECT_EQ(step({"A1r", "A1r", "A2w"}, 2), "stop 1");
  EXPECT_EQ(step({"A1r", "A2r", "B1w"}, 2), "stop 1");
  EXPECT_EQ(step({"A1r", "A2r", "A3w"}, 2), "none");
  EXPECT_EQ(step({"A1r", "A1r", "B1r", "B1w", "B2w"}, 3), "none");
}

/// Keeps its slot until it is stopped, and counts its starts.
CompileQueue::Work endless(std::atomic<int>& starts) {
  return [&starts](const std::stop_token& stop) {
    ++starts;
    test::eventually([&] { return stop.stop_requested(); });
    return false;
  };
}

TEST(CompileQueue, TokensAndTheirProgramsTakeTurns) {
  std::string order;
  std::promise<void> all_queued;
  const std::shared_future<void> gate = all_queued.get_future();
  CompileQueue queue(1);
  std::vector<CompileQueue::Claim> claims;
  for (const std::string name : {"Aa", "Aa", "Aa", "Ab", "Ab", "Bc", "Bc"}) {
    const auto function = static_cast<uint32_t>(claims.size());
    claims.push_back(queue.submit({name.substr(0, 1), name, function}, 1, [&, name](auto&) {
      gate.wait();
      order += name[1];
      return true;
    }));
  }
  all_queued.set_value();
  ASSERT_TRUE(test::eventually([&] { return queue.size() == 0; }));
  EXPECT_EQ(order, "acbcaba");
  for (const CompileQueue::Claim& claim : claims) EXPECT_TRUE(claim.done());
}

TEST(CompileQueue, ACompileIsDroppedWithItsLastClaimUnlessItHasStarted) {
  std::atomic<int> starts = 0;
  CompileQueue queue(1);
  std::optional running = queue.submit({"A", "a", 0}, 1, endless(starts));
  std::optional waiting = queue.submit({"A", "a", 1}, 1, endless(starts));
  std::optional joined = queue.join({"A", "a", 1});
  waiting.reset();
  EXPECT_EQ(queue.size(), 2);
  joined.reset();
  running.reset();
  EXPECT_EQ(queue.size(), 1);
  EXPECT_TRUE(queue.join({"A", "a", 0}));

  const auto wanted = queue.submit({"B", "b", 0}, 1, [](auto&) { return true; });
  ASSERT_TRUE(test::eventually([&] { return wanted.done(); }));
  EXPECT_EQ(starts, 1);
  EXPECT_EQ(queue.size(), 0);
}

TEST(CompileQueue, OneTokenCannotFillIt) {
  std::atomic<int> starts = 0;
  CompileQueue queue(1);
  std::vector<CompileQueue::Claim> claims;
  const auto add = [&](const char* token) {
    claims.push_back(
        queue.submit({token, "a", static_cast<uint32_t>(claims.size())}, 1, endless(starts)));
  };
  while (claims.size() <= CompileQueue::max_waiting) add("A");
  EXPECT_THROW(add("A"), Error);
  EXPECT_NO_THROW(add("B"));
}

TEST(Eviction, TakesTheOldestOfWhoeverHoldsMost) {
  const std::vector<CacheEntry> entries{{"a", 30}, {"b", 20}, {"b", 20}, {"a", 10}, {"b", 20}};
  EXPECT_THAT(choose_evictions(entries, 100), IsEmpty());
  EXPECT_THAT(choose_evictions(entries, 80), ElementsAre(1));
  EXPECT_THAT(choose_evictions(entries, 50), ElementsAre(1, 0));
  EXPECT_THAT(choose_evictions(entries, 0), testing::SizeIs(entries.size()));
}

}  // namespace
}  // namespace ferry
