// What the iterations of a loop wait for.
#include "profiler/program/recurrence.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace ferry::profiler {
namespace {

using enum Opcode;

/// Adds a counter in local 0, and the branch back.
Recurrence of_loop(std::vector<Step> body) {
  body.insert(body.end(), {{local_get, 0}, {i32_const}, {i32_add}, {local_tee, 0}, {br_if, 0}});
  return recurrence_of(body);
}

TEST(Recurrence, IndependentIterationsWaitOnlyForTheCounter) {
  const Recurrence found = of_loop({{local_get, 0},
                                    {local_get, 0},
                                    {f32_load},
                                    {f32_sqrt},
                                    {local_tee, 1},
                                    {local_get, 1},
                                    {f32_mul},
                                    {f32_store}});
  EXPECT_EQ(found.cycles, 1);
  EXPECT_TRUE(found.vectorisable);
}

TEST(Recurrence, ASumIsAChainThatAVectoriserAccepts) {
  const Recurrence sum =
      of_loop({{local_get, 1}, {local_get, 0}, {f32_load}, {f32_add}, {local_set, 1}});
  EXPECT_EQ(sum.cycles, 4);
  EXPECT_TRUE(sum.vectorisable);
}

TEST(Recurrence, AChainAddsUpAlsoThroughTwoVariables) {
  const Recurrence chase = of_loop({{local_get, 1}, {i32_load}, {i32_load}, {local_set, 1}});
  EXPECT_EQ(chase.cycles, 10);
  EXPECT_FALSE(chase.vectorisable);
  const Recurrence swap =
      of_loop({{local_get, 1}, {local_get, 2}, {local_set, 1}, {f32_sqrt}, {local_set, 2}});
  EXPECT_EQ(swap.cycles, 7);
}

TEST(Recurrence, CallsExitsAndIntegerDivisionsStopAVectoriser) {
  EXPECT_FALSE(of_loop({{local_get, 0}, {call, 1}, {drop}}).vectorisable);
  EXPECT_FALSE(of_loop({{local_get, 2}, {br_if, 1}}).vectorisable);
  EXPECT_FALSE(of_loop({{local_get, 0}, {local_get, 2}, {i32_div_u}, {drop}}).vectorisable);
  EXPECT_TRUE(of_loop({{local_get, 0}, {i32_const}, {i32_div_u}, {drop}}).vectorisable);
  EXPECT_TRUE(of_loop({{block}, {local_get, 2}, {br_if, 0}, {end}}).vectorisable);
}

}  // namespace
}  // namespace ferry::profiler
