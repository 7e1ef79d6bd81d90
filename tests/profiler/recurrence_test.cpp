// What the iterations of a loop wait for.
#include "profiler/program/recurrence.hpp"

#include <gtest/gtest.h>

#include "tests/support/tools.hpp"

namespace ferry::profiler {
namespace {

/// Adds a counter in $i, and the branch back.
Recurrence of_loop(std::string_view body) {
  const auto module = load_module(test::assemble(fmt::format(R"((module (memory 1)
    (func (param $i i32) (param $n i32) (param $x f32) (param $y f32) (result i32 f32 f32)
      (block $out (loop {}
        (br_if 0 (local.tee $i (i32.add (local.get $i) (i32.const 1))))))
      (local.get $n) (local.get $x) (local.get $y))
    (func $callee (param i32))))",
                                                             body)));
  const ir::Function function = ir::build(*module, 0);
  return recurrence_of(function, ir::find_loops(function).at(0));
}

TEST(Recurrence, IndependentIterationsWaitOnlyForTheCounter) {
  const Recurrence found = of_loop(R"(
    (f32.store (local.get $i)
      (f32.mul (local.tee $x (f32.sqrt (f32.load (local.get $i)))) (local.get $x))))");
  EXPECT_EQ(found.cycles, 1);
  EXPECT_TRUE(found.vectorisable);
}

TEST(Recurrence, ASumIsAChainThatAVectoriserAccepts) {
  const Recurrence sum =
      of_loop("(local.set $x (f32.add (local.get $x) (f32.load (local.get $i))))");
  EXPECT_EQ(sum.cycles, 4);
  EXPECT_TRUE(sum.vectorisable);
}

TEST(Recurrence, AChainAddsUpAlsoThroughTwoVariables) {
  const Recurrence chase = of_loop("(local.set $n (i32.load (i32.load (local.get $n))))");
  EXPECT_EQ(chase.cycles, 10);
  EXPECT_FALSE(chase.vectorisable);
  const Recurrence swap =
      of_loop("(local.get $x) (local.set $x (local.get $y)) (f32.sqrt) (local.set $y)");
  EXPECT_EQ(swap.cycles, 7);
}

TEST(Recurrence, CallsExitsAndIntegerDivisionsStopAVectoriser) {
  EXPECT_FALSE(of_loop("(call $callee (local.get $i))").vectorisable);
  EXPECT_FALSE(of_loop("(br_if $out (local.get $n))").vectorisable);
  EXPECT_FALSE(of_loop("(local.set $n (i32.div_u (local.get $i) (local.get $i)))").vectorisable);
  EXPECT_TRUE(of_loop("(local.set $n (i32.div_u (local.get $i) (i32.const 3)))").vectorisable);
  EXPECT_TRUE(of_loop("(block (br_if 0 (local.get $n)))").vectorisable);
}

}  // namespace
}  // namespace ferry::profiler
