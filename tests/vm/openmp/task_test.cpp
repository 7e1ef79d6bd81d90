// Tasks under each scheduling policy. Results pass through plain memory, so that ThreadSanitizer
// checks the scheduler's ordering too.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "tests/vm/openmp/native_guest.hpp"
#include "vm/openmp/task_policy.hpp"
#include "vm/openmp/task_queue.hpp"

namespace ferry::omp::test {
namespace {

using enum Import;

class Tasks : public testing::TestWithParam<TaskPolicy> {
 protected:
  /// Runs `root` on one member of a team, while the others wait for its tasks.
  bool from_one(const std::function<void(Member)>& root) {
    return guest.parallel([&](Member self) {
      if (self(single) != 0) root(self);
    });
  }

  NativeGuest guest{{.workers = 4, .tasks = GetParam()}};
};

struct Subtree {
  uint32_t seed;
  uint32_t depth;
  uint64_t* size;
};

uint32_t child_seed(uint32_t seed, uint32_t child) { return (seed + child) * 2654435761U >> 3; }
uint32_t children_of(const Subtree& tree) { return tree.depth == 0 ? 0 : 1 + tree.seed % 4; }

uint64_t size_of(const Subtree& tree) {
  uint64_t size = 1;
  for (uint32_t child = 0; child < children_of(tree); ++child) {
    size += size_of({child_seed(tree.seed, child), tree.depth - 1, nullptr});
  }
  return size;
}

TEST_P(Tasks, ParentsSeeTheResultsOfChildrenInRandomTrees) {
  uint32_t entry = 0;
  entry = guest.define_task<Subtree>([&](Member self, Subtree tree) {
    uint64_t sizes[4] = {};
    for (uint32_t child = 0; child < children_of(tree); ++child) {
      self.spawn(entry, Subtree{child_seed(tree.seed, child), tree.depth - 1, &sizes[child]});
    }
    self(task_wait);
    *tree.size = std::accumulate(sizes, sizes + 4, uint64_t{1});
  });
  for (uint32_t seed = 1; seed <= 12; ++seed) {
    uint64_t size = 0;
    const Subtree root{seed, 8, &size};
    ASSERT_TRUE(from_one([&](Member self) { self.spawn(entry, root); }));
    EXPECT_EQ(size, size_of(root)) << "seed " << seed;
  }
}

TEST_P(Tasks, ABarrierWaitsForDescendantsThatOutliveTheirParents) {
  std::vector<int> runs(1 << 12);
  uint32_t entry = 0;
  entry = guest.define_task<size_t>([&](Member self, size_t node) {
    ++runs[node];
    for (const size_t child : {2 * node, 2 * node + 1}) {
      if (child < runs.size()) self.spawn(entry, child);
    }
  });
  ASSERT_TRUE(guest.parallel([&](Member self) {
    self.spawn(entry, size_t{4} + self(thread_number));
    self(barrier);
    EXPECT_EQ(std::count(runs.begin() + 4, runs.end(), 1), runs.size() - 4);
  }));
}

TEST_P(Tasks, OtherMembersTakeTheWork) {
  std::atomic<bool> taken = false;
  const uint32_t entry = guest.define_task<unsigned>([&](Member self, unsigned creator) {
    if (self.worker != creator) taken = true;
  });
  ASSERT_TRUE(from_one([&](Member self) {
    while (!taken) {
      self.spawn(entry, self.worker);
      std::this_thread::yield();
    }
  }));
}

TEST_P(Tasks, AWaitingTaskRunsOnlyItsOwnDescendants) {
  // Each holds a lock while it waits. One started above another on the same worker would deadlock.
  int inside = 0;
  const uint32_t leaf = guest.define_task<int*>([](Member, int* counter) { ++*counter; });
  const uint32_t holder = guest.define_task<int>([&](Member self, int) {
    self(lock, NativeGuest::stack_top);
    self.spawn(leaf, &inside);
    self(task_wait);
    self(unlock, NativeGuest::stack_top);
  });
  ASSERT_TRUE(guest.parallel([&](Member self) {
    for (int i = 0; i < 50; ++i) self.spawn(holder, i);
  }));
  EXPECT_EQ(inside, 200);
}

TEST_P(Tasks, RunAtOnceWhenTheirDataDoesNotFit) {
  using Large = std::array<uint32_t, 24'000>;
  std::vector<uint32_t> seen(60);
  const uint32_t entry = guest.define_task<Large>(
      [&](Member, const Large& data) { seen[data.front()] = data.back(); });
  ASSERT_TRUE(from_one([&](Member self) {
    for (uint32_t i = 0; i < seen.size(); ++i) {
      Large data{i};
      data.back() = 2;
      self.spawn(entry, data);
    }
  }));
  EXPECT_EQ(seen, std::vector<uint32_t>(60, 2));
}

TEST_P(Tasks, AllBeneathAFinalTaskRunAtOnce) {
  const uint32_t inner = guest.define_task<int*>([](Member self, int* result) {
    *result = static_cast<int>(self(query, Query::in_final, 0));
  });
  int result_without_waiting = 0;
  const uint32_t outer = guest.define_task<int>([&](Member self, int) {
    int result = 0;
    self.spawn(inner, &result);
    result_without_waiting = result;
  });
  ASSERT_TRUE(from_one([&](Member self) {
    self.spawn(outer, 0, final_task);
    EXPECT_EQ(self(query, Query::in_final, 0), 0U);
  }));
  EXPECT_EQ(result_without_waiting, 1);
}

TEST_P(Tasks, ATrapEndsTheRegionAndLeavesNothingQueued) {
  std::atomic<int> runs = 0;
  const uint32_t entry = guest.define_task<int>([&](Member, int number) {
    if (number == 300) throw Trapped{};
    ++runs;
  });
  const auto spawn_up_to = [&](int end) {
    return from_one([&](Member self) {
      for (int i = 0; i < end; ++i) self.spawn(entry, i);
    });
  };
  EXPECT_FALSE(spawn_up_to(1000));
  EXPECT_FALSE(guest.runtime.in_region());
  runs = 0;
  EXPECT_TRUE(spawn_up_to(100));
  EXPECT_EQ(runs, 100);
}

TEST_P(Tasks, MisuseIsRefusedByName) {
  EXPECT_FALSE(from_one([](Member self) { self(task_spawn, 0, 12345); }));
  EXPECT_STREQ(guest.runtime.misuse(), "the OpenMP task imports were called out of order");
  guest.runtime.reset();
  const uint32_t entry = guest.define_task<int>([](Member self, int) { self(barrier); });
  EXPECT_FALSE(from_one([&](Member self) { self.spawn(entry, 0); }));
  EXPECT_STREQ(guest.runtime.misuse(), "an OpenMP barrier was reached inside a task");
}

constexpr const char* policy_names[] = {"hybrid", "work_first", "breadth_first"};

INSTANTIATE_TEST_SUITE_P(EachPolicy, Tasks,
                         testing::Values(TaskPolicy::hybrid, TaskPolicy::work_first,
                                         TaskPolicy::breadth_first),
                         [](const auto& each) { return policy_names[each.index]; });

TEST(TaskRecords, KnowTheirAncestorsInADeepTree) {
  std::vector<Task> tasks(400);
  for (uint32_t i = 2; i < tasks.size(); ++i) {
    tasks[i].set_parent(tasks[i - 1 - child_seed(i, 0) % 2]);
  }
  for (const Task& task : tasks) {
    std::vector<bool> is_above(tasks.size());
    for (const Task* above = task.parent; above != nullptr; above = above->parent) {
      is_above[above - tasks.data()] = true;
    }
    for (size_t i = 0; i < tasks.size(); ++i) ASSERT_EQ(task.descends_from(tasks[i]), is_above[i]);
  }
}

TEST(TaskRecords, OneMemberCanQueueLargeTasksForAllTheOthers) {
  constexpr int members = 16;
  NativeGuest guest({.workers = members});
  const uint32_t entry = guest.define([](Member, NativeGuest::Arguments) {});
  ASSERT_TRUE(guest.parallel([&](Member self) {
    if (self.worker != 0) return;
    std::array<uint64_t, members> blocks{};
    for (uint64_t& block : blocks) block = self(task_reserve, 10'000, 0);
    ASSERT_EQ(std::ranges::count(blocks, 0), 0);
    std::ranges::reverse(blocks);
    for (const uint64_t block : blocks) self(task_spawn, entry, block);
  }));
}

TEST(TaskPolicy, HybridQueuesSiblingsButNotWhileOlderTasksWait) {
  EXPECT_TRUE(should_defer(TaskPolicy::hybrid, {.team_size = 4, .queued = 50, .siblings = 50}));
  EXPECT_FALSE(should_defer(TaskPolicy::hybrid, {.team_size = 4, .queued = 50, .siblings = 0}));
}

TEST(TaskPolicy, HybridQueuesMoreAfterATheftUntilThievesStayAway) {
  TaskQueue queue;
  Task parent;
  Task child;
  child.set_parent(parent);
  const auto defers = [&] {
    return should_defer(TaskPolicy::hybrid,
                        {.team_size = 4, .queued = 50, .demand = queue.demand()});
  };
  queue.push(child);
  ASSERT_EQ(queue.steal_oldest(nullptr), &child);
  EXPECT_TRUE(defers());
  for (int i = 0; i < 1000; ++i) {
    queue.push(child);
    queue.take_newest(&parent);
  }
  EXPECT_FALSE(defers());
}

TEST(TaskPolicy, WorkFirstQueuesOnlyForAnIdleWorker) {
  EXPECT_FALSE(should_defer(TaskPolicy::work_first, {.team_size = 4}));
  EXPECT_TRUE(should_defer(TaskPolicy::work_first, {.team_size = 4, .idle_workers = 1}));
}

TEST(TaskPolicy, BreadthFirstQueuesUpToABound) {
  EXPECT_TRUE(should_defer(TaskPolicy::breadth_first, {.team_size = 4, .queued = 50}));
  EXPECT_FALSE(should_defer(TaskPolicy::breadth_first, {.team_size = 4, .queued = 5000}));
}

}  // namespace
}  // namespace ferry::omp::test
