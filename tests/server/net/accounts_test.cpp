// The counting behind quotas: compiles, seats and the roster.
#include "server/net/accounts.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <thread>

#include "server/net/roster.hpp"
#include "vm/offload/wire.pb.h"
#include "vm/support/error.hpp"

namespace ferry {
namespace {

TEST(Account, ATokensCompilesWaitForItsQuotaEvenAfterItHasLeft) {
  std::deque<Job> started;
  Accounts accounts({.compiles = 1}, [&](Job job) { started.push_back(std::move(job)); });
  const Token greedy{.name = "greedy", .sha256 = "1"};
  std::string order;
  for (const char name : {'a', 'b', 'c'})
    accounts.of(greedy)->compile([&, name] { order += name; });
  accounts.of({.name = "other", .sha256 = "2"})->compile([&] { order += 'X'; });
  EXPECT_EQ(started.size(), 2);
  for (; !started.empty(); started.pop_front()) started.front()();
  EXPECT_EQ(order, "aXbc");

  for (size_t i = 0; i <= Account::max_waiting_compiles; ++i) accounts.of(greedy)->compile([] {});
  EXPECT_THROW(accounts.of(greedy)->compile([] {}), Error);
}

TEST(Allowance, RacingCallsNeverPassTheSeats) {
  const Shared<Pool> server(Shared<Pool>::make_file());
  const Shared<Pool> token(Shared<Pool>::make_file());
  std::atomic<int> running = 0;
  std::atomic<int> admitted = 0;
  std::vector<std::jthread> workers;
  for (uint32_t worker = 1; worker <= 6; ++worker) {
    workers.emplace_back([&, worker] {
      control::Limits limits;
      limits.set_worker(worker);
      limits.set_server_calls(2);
      limits.set_token_calls(3);
      Gauge gauge{};
      Allowance allowance(limits, *server, *token, gauge);
      for (int i = 0; i < 100; ++i) {
        if (allowance.begin_call()) continue;
        EXPECT_LE(++running, 2);
        ++admitted;
        std::this_thread::yield();
        --running;
        i % 2 == 0 ? allowance.end_call() : allowance.release();
      }
    });
  }
  workers.clear();
  EXPECT_GE(admitted, 100);
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(server->seats[i] + token->seats[i], 0);
}

struct Line {
  Line() {
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) fail_errno("socketpair");
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
  }
  bool cut() const {
    char byte = 0;
    return ::recv(theirs.get(), &byte, 1, MSG_DONTWAIT) == 0;
  }
  Descriptor ours;
  Descriptor theirs;
};

TEST(Roster, TheOldestStrangerMakesRoomButNoDeviceDoes) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  Roster roster(1);
  const Line device;
  const Line oldest;
  const Line others;
  std::list<Roster::Ticket> tickets;
  tickets.emplace_back(roster, "device", device.ours.get()).admit({}, 1, "module");
  tickets.emplace_back(roster, "oldest", oldest.ours.get());
  while (tickets.size() <= Roster::max_strangers)
    tickets.emplace_back(roster, "", others.ours.get());
  EXPECT_FALSE(oldest.cut());
  tickets.emplace_back(roster, "", others.ours.get());
  EXPECT_TRUE(oldest.cut());
  EXPECT_FALSE(device.cut() || others.cut());
}

TEST(Roster, TotalsOutliveTheirDevices) {
  Roster roster(2);
  const Line line;
  for (int visit = 1; visit <= 2; ++visit) {
    Roster::Ticket ticket(roster, "peer", line.ours.get());
    ticket.admit({"pi"}, 1, "module");
    const auto gauge = std::make_shared<Shared<Gauge>>(Shared<Gauge>::make_file());
    ticket.house(gauge, line.ours.get());
    (*gauge)->count_call(wire::Result::DONE, 0.5);
    (*gauge)->count_call(wire::Result::BUSY, 0);
    const status::Hosting figures = roster.figures();
    EXPECT_EQ(figures.devices.at(0).name, "pi");
    EXPECT_EQ(figures.devices.at(0).calls.done, 1);
    EXPECT_EQ(figures.calls.done, visit);
  }
  const status::Hosting figures = roster.figures();
  EXPECT_TRUE(figures.devices.empty());
  EXPECT_EQ(figures.calls.busy, 2);
  EXPECT_DOUBLE_EQ(figures.calls.seconds, 1);
  EXPECT_EQ(figures.calls.by_time[status::call_time_bucket(0.5)], 2);
}

}  // namespace
}  // namespace ferry
