// Which functions the server compiles for a call, in which units, and with how much effort.
#include "translator/call_plan.hpp"

#include <gmock/gmock.h>

#include <set>

#include "tests/support/tools.hpp"
#include "tests/translator/native_instance.hpp"
#include "translator/unit_plan.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

CallPlan plan_of(const Module& module, uint32_t root, const std::vector<uint32_t>& compiled = {}) {
  return plan_call(module, ir::CallGraph(module), std::span(&root, 1), compiled);
}

TEST(CallPlan, LeavesOutWhatHasCodeButNotWhatThatCalls) {
  const auto module =
      load_module(assemble("(module (func (call 1)) (func (call 2)) (func) (func (call 0)))"));
  const CallPlan plan = plan_of(*module, 0, {1});
  EXPECT_THAT(plan.reach, ElementsAre(0, 1, 2));
  ASSERT_EQ(plan.units.size(), 1);
  EXPECT_THAT(plan.units[0].functions, UnorderedElementsAre(0, 2));
  EXPECT_TRUE(plan_of(*module, 0, {0, 1, 2}).units.empty());
}

TEST(CallPlan, PutsEachFunctionInOneUnitOfBoundedSize) {
  std::string padding;
  for (int i = 0; i < 5000; ++i) padding += " nop";
  std::string text = "(module";
  for (int i = 0; i < 40; ++i) text += fmt::format("(func {} (call {}))", padding, (i + 1) % 40);
  const auto module = load_module(assemble(text + ")"));
  std::multiset<uint32_t> planned;
  for (const PlannedUnit& unit : plan_of(*module, 0).units) {
    EXPECT_LE(unit.functions.size() * 5000, usual_unit_bytes);
    planned.insert(unit.functions.begin(), unit.functions.end());
  }
  for (uint32_t function = 0; function < 40; ++function) EXPECT_EQ(planned.count(function), 1);
}

TEST(CallPlan, NotesHowAFunctionWouldUseATeamThoughThisCallStartsNone) {
  const auto module = load_module(assemble(R"((module
    (import "ferry.omp.v1" "parallel" (func (param i32 i32 i32)))
    (import "ferry.omp.v1" "worker" (func $worker (result i32)))
    (table funcref (elem $body))
    (func $body (param i32) (drop (call $worker)))
    (func $serial (call $body (i32.const 0)))))"));
  EXPECT_EQ(plan_of(*module, 3).units.at(0).team_uses.at(2), FERRY_TEAM_THREADPRIVATE);
}

/// A module that exports `top`, which has so many loops, one after another.
std::shared_ptr<const Module> with_loops(int count) {
  std::string text = R"((module (memory 1)
    (func (export "top") (param $end i32) (result i32) (local $at i32) (local $sum i32))";
  for (int i = 0; i < count; ++i) {
    text += fmt::format(R"((local.set $at (i32.const 0))
      (loop
        (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const {}))
                                 (i32.add (i32.load (local.get $at)) (i32.const 1))))
        (i32.store offset={} (local.get $at) (local.get $sum))
        (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end)))))",
                        2 * i + 3, 4 * (i % 99));
  }
  return load_module(assemble(text + "(local.get $sum)))"));
}

TEST(CallPlan, GivesAFunctionWithHundredsOfLoopsPlainerCode) {
  const auto source_of = [](int loops) {
    return sources_for(*with_loops(loops), std::array{0U}).at(0);
  };
  EXPECT_EQ(source_of(10).effort, Effort::full);
  EXPECT_EQ(source_of(250).effort, Effort::quick);
  EXPECT_EQ(source_of(600).effort, Effort::none);

  std::vector<uint32_t> words(200);
  uint32_t sum = 0;
  for (uint32_t i = 0; i < 600; ++i) {
    for (size_t at = 0; at < 100; ++at)
      words[at + i % 99] = sum = sum * (2 * i + 3) + words[at] + 1;
  }
  EXPECT_EQ(NativeInstance(with_loops(600)).call("top", {{400}}).results,
            std::vector<Value>{{sum}});
}

}  // namespace
}  // namespace ferry::test
