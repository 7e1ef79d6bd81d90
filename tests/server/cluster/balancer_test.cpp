// One node's queue, and whole simulated clusters of them.
#include "server/cluster/balancer.hpp"

#include <gmock/gmock.h>

#include "bench/cluster_simulation/simulation.hpp"

namespace ferry::cluster {
namespace {

/// Node 1, with two cores. Node 2 is far too busy to be sent anything.
class BalancerTest : public testing::Test {
 protected:
  /// The orders since the last time, but for announcements.
  std::string orders() {
    std::string text;
    for (const Order& order : balancer.take_orders()) {
      const std::string call = std::to_string(order.call);
      const std::string node = std::to_string(order.node);
      if (order.kind == Order::Kind::start) text += "start " + call + ";";
      if (order.kind == Order::Kind::move) text += "move " + call + " to " + node + ";";
      if (order.kind == Order::Kind::invite) text += "invite " + node + ";";
    }
    return text;
  }

  /// Calls 1 to `count` arrive, of a second each.
  void fill(CallId count, unsigned moves = 0) {
    for (CallId call = 1; call <= count; ++call) {
      balancer.arrive(call, {.work = 1, .moves = moves}, 0);
    }
    EXPECT_EQ(orders(), "start 1;start 2;");
  }

  NodeLoad self{.id = 1, .cores = 2};
  std::vector<NodeLoad> peers{{.id = 2, .running = 1, .backlog = 100, .wait = 100}};
  Balancer balancer{self, peers, {}};
};

TEST_F(BalancerTest, CallsWaitForACoreInTheirOrder) {
  fill(5);
  const NodeLoad load = balancer.load(0.5);
  EXPECT_EQ(load.waiting, 3);
  EXPECT_EQ(load.backlog, 4);
  EXPECT_EQ(load.wait, 1.5);
  balancer.leave(3, 0.6);
  EXPECT_EQ(orders(), "");
  balancer.leave(2, 1);
  EXPECT_EQ(orders(), "start 4;");
}

TEST_F(BalancerTest, EndlessCallsDoNotHoldUpTheQueue) {
  fill(3);
  balancer.tick(4.9);
  EXPECT_EQ(orders(), "");
  balancer.tick(5.1);
  EXPECT_EQ(orders(), "start 3;");
}

TEST_F(BalancerTest, ANodeOnItsOwnHasNoQueue) {
  fill(4);
  peers.clear();
  balancer.tick(0.1);
  EXPECT_EQ(orders(), "start 3;start 4;");
}

TEST_F(BalancerTest, OldFiguresDoNotDrawAllCallsToOneNode) {
  fill(4);
  peers = {{.id = 2}};
  for (CallId call = 5; call <= 7; ++call) balancer.arrive(call, {.work = 1}, 0);
  EXPECT_EQ(orders(), "move 5 to 2;move 6 to 2;");
}

TEST_F(BalancerTest, ACallThatHasJustMovedStays) {
  fill(4);
  peers = {{.id = 2}};
  balancer.arrive(5, {.work = 1, .moves = 1}, 0);
  EXPECT_EQ(orders(), "");
}

TEST_F(BalancerTest, AnIdleGuestGetsTheWaitingCallThatGainsMost) {
  fill(4);
  balancer.arrive(5, {.work = 1}, 0);
  balancer.arrive(6, {.work = 1, .rebuild_seconds = 10}, 0);
  balancer.invited({.id = 2}, 0);
  EXPECT_EQ(orders(), "move 5 to 2;");
  balancer.invited({.id = 3, .speed = 0.1}, 0);
  EXPECT_EQ(orders(), "");
}

TEST_F(BalancerTest, ACallIsNotMovedForEver) {
  fill(6, Balancer::max_moves);
  balancer.invited({.id = 2}, 0);
  EXPECT_EQ(orders(), "");
}

TEST_F(BalancerTest, EachFreeCoreInvitesUnlessACallIsComing) {
  fill(2);
  peers[0].waiting = 5;
  balancer.leave(1, 1);
  EXPECT_EQ(orders(), "invite 2;");
  balancer.expect(1, 0, 1);
  balancer.tick(1.5);
  EXPECT_EQ(orders(), "");
  balancer.leave(2, 1.6);
  EXPECT_EQ(orders(), "invite 2;");
  balancer.tick(2.5);
  EXPECT_EQ(orders(), "invite 2;invite 2;");
}

TEST_F(BalancerTest, DrainingSendsTheQueueAway) {
  fill(3, Balancer::max_moves);
  self.draining = true;
  balancer.tick(0);
  EXPECT_EQ(orders(), "move 3 to 2;");
  EXPECT_EQ(balancer.place_device({.work = 1}, 0), 2);
}

TEST_F(BalancerTest, ABurstOfDevicesSpreadsByCapacity) {
  peers = {{.id = 2, .cores = 6}};
  int sent_on = 0;
  for (int device = 0; device < 80; ++device) sent_on += balancer.place_device({1}, 0) == 2 ? 1 : 0;
  EXPECT_NEAR(sent_on, 60, 4);
}

TEST(SimulatedCluster, AtlmBeatsBothBaselinesOnThePapersTable) {
  std::map<Policy, double> total;
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    const Scenario scenario = draw_scenario(10, 150, seed);
    for (const Policy policy : {Policy::atlm, Policy::round_robin, Policy::weighted_round_robin}) {
      const SimulationResult result = simulate(scenario, policy);
      EXPECT_GE(result.makespan, lower_bound(scenario));
      EXPECT_LE(result.moves, policy == Policy::atlm ? 150 * Balancer::max_moves : 0);
      total[policy] += result.makespan;
    }
  }
  EXPECT_LT(total[Policy::atlm], total[Policy::weighted_round_robin]);
  EXPECT_LT(total[Policy::weighted_round_robin], total[Policy::round_robin]);
}

TEST(SimulatedCluster, MovingWaitingJobsMakesUpForUselessEstimates) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    Scenario scenario = draw_scenario(10, 250, seed);
    for (size_t i = 0; i < scenario.jobs.size(); ++i) {
      scenario.jobs[i].work = i % 10 == 0 ? 10 : 1;
      scenario.jobs[i].estimate = 2;
    }
    // Once no job waits, the longest may still have the slowest core to itself.
    EXPECT_LT(simulate(scenario, Policy::atlm).makespan, lower_bound(scenario) + 10 / 0.512 + 2);
  }
}

}  // namespace
}  // namespace ferry::cluster
