// The quotas as the gateway keeps them, with workers that are honest and workers that lie, and
// their defaults.
#include <gmock/gmock.h>

#include <thread>

#include "common/base/error.hpp"
#include "server/access/capacity.hpp"
#include "server/access/quota_ledger.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

constexpr uint32_t mebibyte_pages = 16;
constexpr uint64_t mebibyte = 1 << 20;
constexpr uint64_t gibibyte = 1 << 30;
constexpr Quotas usual{.memory = 100 * mebibyte,
                       .call_seconds = 10,
                       .calls = 1,
                       .cpu_seconds = endless,
                       .connections = endless};

class Ledger : public testing::Test {
 protected:
  /// Both sides of one program's quotas.
  struct Program {
    Program(Ledger& test, const std::string& token, const Quotas& quotas = usual) : now(test.now_) {
      test.ledger_.connect(token, quotas, now);
      lease.emplace(test.ledger_, token, stats);
    }

    /// The seconds until it must be ended, up to 1,000, if it does `each_second` and computes.
    int seconds_allowed(double cpu_share, const std::function<void()>& each_second) {
      int seconds = 0;
      do {
        each_second();
      } while (++seconds < 1000 && !lease->audit({1, cpu_share, 0}, now));
      return seconds;
    }

    const Time& now;
    const std::shared_ptr<Shared<WorkerStats>> stats =
        std::make_shared<Shared<WorkerStats>>(Others::may_write);
    std::optional<QuotaLedger::Lease> lease;
    int claims = 0;
    QuotaLease quota{{}, **stats, [this](const control::Claim& claim) {
                       ++claims;
                       return lease->grant(claim, now);
                     }};
  };

  Time now_ = Time() + 1h;
  uint64_t free_bytes_ = UINT64_MAX;
  QuotaLedger ledger_{2, [this] { return free_bytes_; }};
};

TEST_F(Ledger, RacingCallsNeverPassTheSeats) {
  std::atomic<int> running = 0;
  std::atomic<int> admitted = 0;
  std::vector<std::jthread> workers;
  for (const char* token : {"a", "a", "b", "b", "c", "c"}) {
    workers.emplace_back([&, token] {
      Program program(*this, token);
      for (int i = 0; i < 100; ++i) {
        if (program.quota.begin_call()) continue;
        EXPECT_LE(++running, 2);
        ++admitted;
        std::this_thread::yield();
        --running;
        program.quota.end_call();
      }
    });
  }
  workers.clear();
  EXPECT_GE(admitted, 1);
  Program first(*this, "a");
  Program second(*this, "b");
  EXPECT_FALSE(first.quota.begin_call() || second.quota.begin_call());
}

TEST_F(Ledger, ASeatIsKeptBetweenCallsUntilAnotherNeedsIt) {
  Program one(*this, "token");
  Program two(*this, "token");
  for (int call = 0; call < 3; ++call) {
    ASSERT_FALSE(one.quota.begin_call());
    EXPECT_THAT(two.quota.begin_call(), Optional(HasSubstr("1 calls, which is the quota")));
    one.quota.end_call();
  }
  EXPECT_EQ(one.claims, 1);
  EXPECT_FALSE(two.quota.begin_call());
  EXPECT_TRUE(one.quota.begin_call());
}

TEST_F(Ledger, NothingThatAWorkerWritesOrClaimsCostsAnotherTokenOrOutlastsIt) {
  {
    Program liar(*this, "liar");
    liar.quota.reserve_memory(100 * mebibyte_pages);
    for (int claim = 0; claim < 5; ++claim) ASSERT_FALSE(liar.quota.begin_call());
    std::fill_n(reinterpret_cast<uint8_t*>(&**liar.stats), sizeof(WorkerStats), 0xff);
    Program other(*this, "other");
    EXPECT_FALSE(other.quota.begin_call());
    other.quota.reserve_memory(100 * mebibyte_pages);
  }
  Program next(*this, "liar");
  EXPECT_FALSE(next.quota.begin_call());
  next.quota.reserve_memory(100 * mebibyte_pages);
  EXPECT_THROW(next.quota.reserve_memory(100 * mebibyte_pages + 1), Error);
}

TEST_F(Ledger, AWorkerThatHoldsASeatOrComputesForTooLongIsEnded) {
  constexpr int limit = 2 * usual.call_seconds + QuotaLedger::overtime_seconds + 1;
  Program sleeper(*this, "sleeper");
  sleeper.quota.begin_call();
  EXPECT_EQ(sleeper.seconds_allowed(0, [] {}), limit);

  Program seatless(*this, "seatless");
  EXPECT_EQ(seatless.seconds_allowed(1, [&] { seatless.quota.end_call(); }), limit);

  Program honest(*this, "honest");
  honest.quota.begin_call();
  const auto next_call = [&] {
    honest.quota.end_call();
    honest.quota.begin_call();
  };
  EXPECT_EQ(honest.seconds_allowed(1, next_call), 1000);
  honest.quota.end_call();
  EXPECT_EQ(honest.seconds_allowed(0, [] {}), 1000);
}

TEST_F(Ledger, CpuTimeIsOwedAcrossConnectionsAndComesBackOverADay) {
  Quotas quotas = usual;
  quotas.cpu_seconds = 240;
  {
    Program program(*this, "token", quotas);
    program.quota.begin_call();
    // It goes on past the quota without asking, as only a liar can.
    EXPECT_EQ(program.seconds_allowed(1, [&] { ++(*program.stats)->calls_ended; }), 289);
    program.quota.end_call();
    EXPECT_THAT(program.quota.begin_call(), Optional(HasSubstr("240 s of CPU time a day")));
  }
  Program again(*this, "token", quotas);
  now_ += 4h;
  EXPECT_TRUE(again.quota.begin_call());
  now_ += 1h;
  EXPECT_FALSE(again.quota.begin_call());
}

TEST_F(Ledger, ConnectionsAreCountedByTheMinute) {
  Quotas quotas = usual;
  quotas.connections = 3;
  for (int i = 0; i < 3; ++i) ledger_.connect("token", quotas, now_);
  EXPECT_THROW(ledger_.connect("token", quotas, now_ + 19s), Error);
  ledger_.connect("other", quotas, now_);
  ledger_.connect("token", quotas, now_ + 21s);
}

TEST_F(Ledger, MemoryThatWasNotClaimedCountsToo) {
  Program program(*this, "token");
  Program sibling(*this, "token");
  const auto holding = [&](uint64_t mebibytes) {
    return program.lease->audit({1, 1, QuotaLedger::free_worker_bytes + mebibytes * mebibyte},
                                now_);
  };
  EXPECT_FALSE(holding(180));
  EXPECT_THROW(sibling.quota.reserve_memory(11 * mebibyte_pages), Error);
  sibling.quota.reserve_memory(10 * mebibyte_pages);
  EXPECT_THAT(holding(182), Optional(HasSubstr("memory quota of 100 MiB")));
}

TEST_F(Ledger, AGrowingMemorySeldomAsksAndGetsOnlyWhatIsFree) {
  Program program(*this, "token");
  for (uint32_t pages = 1; pages <= 40 * mebibyte_pages; ++pages) {
    program.quota.reserve_memory(pages);
  }
  EXPECT_LT(program.claims, 50);
  free_bytes_ = 64 * mebibyte;
  EXPECT_THAT([&] { program.quota.reserve_memory(90 * mebibyte_pages); },
              ThrowsMessage<Error>(HasSubstr("64 MiB are free")));
}

TEST(Capacity, TheDefaultsFollowIt) {
  const ServerLimits small{.capacity = {.processors = 3, .memory = 512 * mebibyte}};
  EXPECT_EQ(small.capacity.threads(), 3);
  EXPECT_EQ(small.calls, 24);
  EXPECT_EQ(small.compiles, 1);
  EXPECT_EQ(small.devices, 256);
  EXPECT_EQ(default_quotas(small, false).memory, 256 * mebibyte);
  EXPECT_EQ(default_quotas(small, true).memory, 128 * mebibyte);
  EXPECT_EQ(default_quotas(small, false).cpu_seconds, endless);
  EXPECT_EQ(default_quotas(small, true).cpu_seconds, 3 * 86400 / 2);

  Capacity large{.processors = 128, .memory = 256 * gibibyte};
  EXPECT_EQ(large.threads(), 64);
  EXPECT_EQ(large.compiles(), 64);
  large.address_space = 16 * gibibyte;
  EXPECT_EQ(large.threads(), 9);
  EXPECT_FALSE(large.problem());
}

}  // namespace
}  // namespace ferry
