// The roster of connections: who makes room, and what is counted.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/error.hpp"
#include "common/protocol/wire.pb.h"
#include "server/access/roster.hpp"

namespace ferry {
namespace {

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

TEST(Roster, TheOldestStrangerOfTheLargestSourceMakesRoom) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  Roster roster(1);
  const Line device;
  const Line patient;
  const Line oldest;
  const Line others;
  std::list<Roster::Ticket> tickets;
  tickets.emplace_back(roster, Peer{"device", "crowd"}, device.ours.get()).admit({}, 1, "module");
  tickets.emplace_back(roster, Peer{"patient", "elsewhere"}, patient.ours.get());
  tickets.emplace_back(roster, Peer{"oldest", "crowd"}, oldest.ours.get());
  while (tickets.size() <= Roster::max_strangers)
    tickets.emplace_back(roster, Peer{"", "crowd"}, others.ours.get());
  EXPECT_FALSE(oldest.cut());
  tickets.emplace_back(roster, Peer{"", "crowd"}, others.ours.get());
  EXPECT_TRUE(oldest.cut());
  EXPECT_FALSE(device.cut() || patient.cut() || others.cut());
}

TEST(Roster, OnlyConnectionsWithoutAGoodTokenAreHeldAgainstTheirSource) {
  Roster roster(1);
  const Line line;
  const Peer fleet{"", "fleet"};
  const Peer flood{"", "flood"};
  const Time now = Clock::now() + std::chrono::hours(1);
  int heard = 0;
  for (int i = 0; i < 2 * Roster::stranger_burst; ++i) {
    heard += roster.count_attempt(flood, now) ? 1 : 0;
    ASSERT_TRUE(roster.count_attempt(fleet, now));
    Roster::Ticket(roster, fleet, line.ours.get()).vouch();
  }
  EXPECT_EQ(heard, Roster::stranger_burst);
  for (heard = 0; roster.count_attempt(flood, now + std::chrono::seconds(2));) ++heard;
  EXPECT_EQ(heard, 2 * Roster::strangers_a_second);
}

TEST(Roster, TotalsOutliveTheirDevices) {
  Roster roster(2);
  const Line line;
  for (int visit = 1; visit <= 2; ++visit) {
    Roster::Ticket ticket(roster, {"peer"}, line.ours.get());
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
