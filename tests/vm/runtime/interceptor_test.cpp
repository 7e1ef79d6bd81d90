// Intercepted calls, their gates, and notice of effects.
#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

constexpr auto program = R"(
  (import "host" "print" (func $print)) (import "host" "pure" (func $pure))
  (table 2 funcref) (elem (i32.const 0) $heavy) (memory 1) (data $passive "x")
  (func $heavy (param v128 i32 i64) (result i32) (local.get 1))
  (func $direct (param i32 i64) (result i32)
    (call $heavy (v128.const i64x2 -1 -1) (local.get 0) (local.get 1)))
  (func $indirect (result i32)
    (call_indirect (param v128 i32 i64) (result i32)
                   (v128.const i64x2 0 0) (i32.const 1) (i64.const 0) (i32.const 0)))
  (func $down (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (call $down (i32.sub (local.get 0) (i32.const 1)))) (else (i32.const 0))))
  (func $hands_over (param i64 i32) (result i32)
    (return_call $heavy (v128.const i64x2 -1 -1) (local.get 1) (local.get 0)))
  (func $counts (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
    (return_call $counts (i32.sub (local.get 0) (i32.const 1))))
  (func $prints_last (return_call $print))
  (func $prints (call $print))
  (func $harmless (call $pure) (drop (memory.grow (i32.const 1))) (drop (table.size 0)))
  (func $sets (table.set 0 (i32.const 1) (ref.func $heavy)))
  (func $drops (data.drop $passive)))";

/// Adds 1000 to the result of each call that it sees.
class Interception : public testing::Test, Interceptor {
 protected:
  Interception() {
    guest.instance.set_interceptor(this);
    guest.instance.set_intercepted(heavy, true);
  }

  Trap intercept(Thread& thread, uint32_t function, std::span<const Value> arguments,
                 std::span<Value> results) override {
    depth_left = thread.depth_left();
    const Trap trap = thread.call_body(function, arguments, results);
    results[0].low += 1000;
    return trap;
  }

  void before_effect(Thread& thread) override {
    ++effects;
    if (vetoes) thread.interrupt(Interrupt::race_lost);
  }

  int printed = 0;
  int effects = 0;
  bool vetoes = false;
  uint32_t depth_left = 0;
  test::Guest guest{program,
                    {{"print", test::host_action([this](Thread&) {
                        ++printed;
                        return Trap::none;
                      })},
                     {"pure", test::host_action([](Thread&) { return Trap::none; }, true)}}};
  const uint32_t heavy = guest.index("heavy");
};

TEST_F(Interception, SeesDirectAndIndirectCallsUntilTurnedOff) {
  EXPECT_EQ(guest.call("direct", 5, int64_t{0}), 1005);
  EXPECT_EQ(guest.call("indirect"), 1001);
  guest.thread.set_intercepts(false);
  EXPECT_EQ(guest.call("direct", 5, int64_t{0}), 5);
  guest.thread.set_intercepts(true);
  EXPECT_EQ(guest.call("direct", 5, int64_t{0}), 1005);
  guest.instance.set_intercepted(heavy, false);
  EXPECT_EQ(guest.call("indirect"), 1);
}

TEST_F(Interception, AddsNoDepth) {
  const uint32_t limit = guest.thread.options().max_call_depth;
  guest.call("direct", 5, int64_t{0});
  EXPECT_EQ(depth_left, limit - 1);

  // The outer calls are intercepted, until they would use up the native stack.
  guest.instance.set_intercepted(guest.index("down"), true);
  EXPECT_GT(guest.call("down", limit - 1), 10 * 1000);
  EXPECT_EQ(guest.run("down", limit), Trap::call_stack_exhausted);
}

TEST_F(Interception, SeesTailCalls) {
  EXPECT_EQ(guest.call("hands_over", int64_t{0}, 5), 1005);
  EXPECT_EQ(guest.run("prints_last"), Trap::none);
  EXPECT_EQ(printed, 1);
  EXPECT_EQ(effects, 1);
}

TEST_F(Interception, LeavesALongChainOfTailCallsItsConstantDepth) {
  const uint32_t limit = guest.thread.options().max_call_depth;
  guest.instance.set_intercepted(guest.index("counts"), true);
  EXPECT_GT(guest.call("counts", 2 * limit), 1000);
  EXPECT_GT(depth_left, limit - 20);
}

TEST_F(Interception, AnOpenGatePassesTheCallsInItsBox) {
  CallGate& gate = guest.instance.call_gate(heavy);
  gate.limits = {{{1, -3, 10}, {2, 0, int64_t{1} << 40}}};
  gate.limit_count = 2;
  gate.shut = false;
  EXPECT_EQ(guest.call("direct", 10, int64_t{0}), 1010) << "this thread does not use gates yet";
  guest.thread.use_call_gates(true);
  EXPECT_EQ(guest.call("direct", 10, int64_t{1} << 40), 10);
  EXPECT_EQ(guest.call("direct", -3, int64_t{0}), -3);
  EXPECT_EQ(guest.call("direct", 11, int64_t{0}), 1011);
  EXPECT_EQ(guest.call("direct", 0, int64_t{-1}), 1000);
  gate.shut = true;
  EXPECT_EQ(guest.call("direct", 0, int64_t{0}), 1000);
  EXPECT_EQ(gate.passed, 2U);
}

TEST_F(Interception, HearsOfWhatCannotBeRolledBack) {
  EXPECT_EQ(guest.run("harmless"), Trap::none);
  EXPECT_EQ(effects, 0);
  EXPECT_FALSE(guest.instance.tables_modified());
  for (const char* name : {"prints", "sets", "drops"}) EXPECT_EQ(guest.run(name), Trap::none);
  EXPECT_EQ(effects, 3);
  EXPECT_EQ(printed, 1);
  EXPECT_TRUE(guest.instance.tables_modified());
}

TEST_F(Interception, AnInterruptPreventsTheEffect) {
  vetoes = true;
  for (const char* name : {"prints", "sets"}) {
    EXPECT_EQ(guest.run(name), Trap::interrupted);
    guest.thread.clear_interrupt(Interrupt::race_lost);
  }
  EXPECT_EQ(effects, 2);
  EXPECT_EQ(printed, 0);
  EXPECT_EQ(guest.instance.table(0).data()[1], 0U);
}

}  // namespace
}  // namespace ferry
