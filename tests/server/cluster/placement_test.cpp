// ATLM's choices, its baselines, and the estimates of work that they rest on.
#include "server/cluster/placement.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "server/cluster/estimator.hpp"

namespace ferry::cluster {
namespace {

constexpr NodeId stays = 0;

NodeId chosen(const NodeLoad& here, const std::vector<NodeLoad>& others, const Job& job) {
  const NodeLoad* node = choose_node(here, others, job);
  return node != nullptr ? node->id : stays;
}

NodeId donor(const NodeLoad& here, const std::vector<NodeLoad>& others, double draw) {
  const NodeLoad* node = choose_donor(here, others, draw);
  return node != nullptr ? node->id : stays;
}

NodeLoad queueing(NodeId id, unsigned cores, double backlog) {
  return {.id = id, .cores = cores, .running = cores, .waiting = 2, .backlog = backlog};
}

TEST(Placement, AJobGoesWhereItEndsFirstCountingTheQueue) {
  const NodeLoad here{.id = 1, .wait = 10};
  const std::vector<NodeLoad> others{{.id = 2, .speed = 4, .wait = 5}, {.id = 3, .speed = 1}};
  EXPECT_EQ(chosen(here, others, {.work = 4}), 3);
  EXPECT_EQ(chosen(here, others, {.work = 8}), 2);
}

TEST(Placement, RebuildingTheMirrorCounts) {
  const NodeLoad here{.id = 1, .wait = 2};
  EXPECT_EQ(chosen(here, {{.id = 2}}, {.work = 1, .rebuild_seconds = 1}), 2);
  EXPECT_EQ(chosen(here, {{.id = 2}}, {.work = 1, .rebuild_seconds = 2}), stays);
}

TEST(Placement, CompilingCounts) {
  const NodeLoad here{.id = 1, .wait = 0.2};
  const Job job{.work = 0.1, .code = 7};
  EXPECT_EQ(chosen(here, {{.id = 2}}, job), stays);
  EXPECT_EQ(chosen(here, {{.id = 2}, {.id = 3, .code = {5, 7}}}, job), 3);
}

TEST(Placement, ASlightlyFasterNodeIsNotWorthAMove) {
  EXPECT_EQ(chosen({.id = 1}, {{.id = 2, .speed = 1.1}}, {.work = 100}), stays);
  EXPECT_EQ(chosen({.id = 1}, {{.id = 2, .speed = 1.3}}, {.work = 100}), 2);
}

TEST(Placement, OnlyAParallelJobGainsFromMoreCores) {
  const std::vector<NodeLoad> others{{.id = 2, .cores = 8}};
  EXPECT_EQ(chosen({.id = 1}, others, {.work = 1}), stays);
  EXPECT_EQ(chosen({.id = 1}, others, {.work = 1, .parallel = true}), 2);
}

TEST(Placement, OtherProgramsSlowANodeOnceTheyFillIt) {
  EXPECT_EQ(run_time({.cores = 4, .outside_load = 0.5}, {.work = 1}), 1);
  EXPECT_EQ(run_time({.cores = 4, .outside_load = 2.75}, {.work = 1}), 3);
  EXPECT_EQ(chosen({.id = 1, .outside_load = 1}, {{.id = 2}}, {.work = 1}), 2);
}

TEST(Placement, ADrainingNodeGivesAllAndTakesNothing) {
  const std::vector<NodeLoad> busy{{.id = 2, .wait = 900}, {.id = 3, .wait = 800}};
  EXPECT_EQ(chosen({.id = 1, .draining = true}, busy, {.work = 1}), 3);
  EXPECT_EQ(chosen({.id = 1, .wait = 900}, {{.id = 2, .draining = true}}, {.work = 1}), stays);
  EXPECT_EQ(donor({.id = 1, .draining = true}, {queueing(2, 1, 9)}, 0.5), stays);
}

TEST(Placement, ANodeBelowItsShareAsksThoseAboveInProportion) {
  // 48 s of work on 8 cores: the shares are 12, 6, 6 and 24.
  const std::vector<NodeLoad> nodes{queueing(1, 2, 4), queueing(2, 1, 9), queueing(3, 1, 15),
                                    queueing(4, 4, 20)};
  EXPECT_EQ(donor(nodes[0], nodes, 0), 2);
  EXPECT_EQ(donor(nodes[0], nodes, 0.24), 2);
  EXPECT_EQ(donor(nodes[0], nodes, 0.26), 3);
  EXPECT_EQ(donor(nodes[0], nodes, 0.999), 3);
  EXPECT_EQ(donor(nodes[1], nodes, 0.5), stays);
}

TEST(Placement, AFreeCoreAsksEvenAboveItsShare) {
  const NodeLoad one_long_job{.id = 1, .cores = 4, .running = 1, .backlog = 500};
  EXPECT_EQ(donor(one_long_job, {queueing(2, 1, 3)}, 0.5), 2);
  EXPECT_EQ(donor(one_long_job, {{.id = 2, .running = 1, .backlog = 900}}, 0.5), stays);
}

TEST(Rotation, TakesTurnsEvenlyOrByCapacity) {
  const std::vector<NodeLoad> nodes{{.id = 1}, {.id = 2, .speed = 2}, {.id = 3, .cores = 4}};
  const auto turns = [&](bool weighted) {
    Rotation rotation(weighted);
    std::vector<NodeId> ids(7);
    for (NodeId& id : ids) id = rotation.next(nodes);
    return ids;
  };
  EXPECT_THAT(turns(false), testing::ElementsAre(1, 2, 3, 1, 2, 3, 1));
  EXPECT_THAT(turns(true), testing::ElementsAre(3, 2, 3, 1, 3, 2, 3));
}

TEST(Estimator, ScalesWhatItHasSeenByTheOperations) {
  Estimator estimator;
  estimator.learn(7, 1e6, 0.5, true);
  EXPECT_DOUBLE_EQ(estimator.estimate(7, 4e6).work, 2);
  EXPECT_TRUE(estimator.estimate(7, 4e6).parallel);
  EXPECT_EQ(estimator.estimate(9, 0).work, estimator.typical_work());
}

TEST(Estimator, LiesStayWithinBounds) {
  Estimator estimator;
  for (const double lie : {std::nan(""), HUGE_VAL, -HUGE_VAL, -1.0, 1e300}) {
    estimator.learn(7, lie, lie, false);
    for (const double work : {estimator.estimate(7, lie).work, estimator.typical_work()}) {
      EXPECT_GT(work, 0);
      EXPECT_LE(work, Estimator::max_work);
    }
  }
}

TEST(Estimator, ForgetsTheOldestFunctions) {
  Estimator estimator;
  for (CodeId code = 1; code <= Estimator::max_functions + 2; ++code) {
    estimator.learn(code, 1, 1, false);
  }
  estimator.learn(3, 1, 1, false);
  const std::vector<CodeId> known = estimator.recent(100'000);
  EXPECT_EQ(known.size(), Estimator::max_functions);
  EXPECT_EQ(known.front(), 3);
  EXPECT_EQ(known.back(), 4);
}

}  // namespace
}  // namespace ferry::cluster
