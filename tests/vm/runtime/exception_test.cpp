// Exceptions where they meet the host, interceptors, the C stack, tables and backtraces.
#include "common/wasm/exception.hpp"

#include <thread>

#include "common/wasm/instruction_reader.hpp"
#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

constexpr auto throwing_program = R"(
  (import "host" "between" (func $between))
  (memory 1) (global $__stack_pointer (mut i32) (i32.const 1024))
  (tag $small (param i32)) (tag $large (param i64 v128 f32))
  (table $kept 1 exnref) (global $last (mut exnref) (ref.null exn))
  (func $throws (global.set $__stack_pointer (i32.const 512)) (throw $small (i32.const 7)))
  (func $catches (result i32)
    (block (result i32) (try_table (catch 0 0) (call $throws)) (i32.const -1)))
  (func $catches_from_host (result i32)
    (try_table (catch 0 0) (call $between)) (i32.const -1))
  (func $cleans_up
    (throw_ref (block (result exnref) (try_table (catch_all_ref 0) (call $throws)) (return))))
  (func $traps (block (try_table (catch_all 0) (unreachable))))
  (func $catches_then_traps (drop (call $catches)) (unreachable))
  (func $spins (loop (try_table (catch_all 0) (throw $small (i32.const 0)))))
  (func $dives (param i32)
    (if (local.get 0) (then (call $dives (i32.sub (local.get 0) (i32.const 1))))) (call $throws))
  (func $surfaces (param i32) (result i32)
    (try_table (catch 0 0) (call $dives (local.get 0))) (i32.const -1))

  (func $capture (param i64) (result exnref)
    (try_table (catch_all_ref 0)
      (throw $large (local.get 0) (v128.const i64x2 1 2) (f32.const 1.5)))
    (ref.null exn))
  (func $keeps (result i32 i32)
    (ref.is_null (table.get $kept (i32.const 0)))
    (table.set $kept (i32.const 0) (call $capture (i64.const -10)))
    (drop (table.grow $kept (call $capture (i64.const -11)) (i32.const 3)))
    (global.set $last (call $capture (i64.const -12)))
    (table.fill $kept (i32.const 2) (global.get $last) (i32.const 1))
    (ref.is_null (table.get $kept (i32.const 0))))
  (func $opens (param i32) (result i64 v128 f32)
    (try_table (catch 1 0) (throw_ref (table.get $kept (local.get 0))))
    (unreachable)))";

class Exceptions : public testing::Test, protected Interceptor {
 protected:
  Trap intercept(Thread& thread, uint32_t function, std::span<const Value> arguments,
                 std::span<Value> results) override {
    return intercepted = thread.call_body(function, arguments, results);
  }
  void before_effect(Thread&) override {}

  Trap intercepted = Trap::none;
  std::function<Trap(Thread&)> between;
  test::Guest guest{
      throwing_program,
      {{"between", test::host_action([this](Thread& thread) { return between(thread); })}}};
};

TEST_F(Exceptions, OneThatLeavesTheOutermostCallIsATrapWithTheBacktraceOfItsThrow) {
  EXPECT_EQ(guest.run("cleans_up"), Trap::uncaught_exception);
  EXPECT_EQ(guest.backtrace(), "throws cleans_up");
  const Module& module = guest.instance.module();
  const uint32_t offset = guest.thread.backtrace().frames[0].offset;
  EXPECT_EQ(InstructionReader(module, std::span(module.bytes).subspan(offset)).next().opcode,
            Opcode::throw_);
  EXPECT_EQ(guest.thread.stack_pointer(), 1024U);
  EXPECT_EQ(guest.call("catches"), 7);
}

TEST_F(Exceptions, ACaughtOneLeavesNoBacktrace) {
  EXPECT_EQ(guest.run("catches_then_traps"), Trap::unreachable);
  EXPECT_EQ(guest.backtrace(), "catches_then_traps");
}

TEST_F(Exceptions, ATrapIsNotCaught) {
  EXPECT_EQ(guest.run("traps"), Trap::unreachable);
  between = [](Thread& thread) { return thread.fail("broken"); };
  EXPECT_EQ(guest.run("catches_from_host"), Trap::host_error);
}

TEST_F(Exceptions, UnwindingGivesBackTheDepth) {
  const uint32_t limit = guest.thread.options().max_call_depth;
  for (int turn = 0; turn < 2; ++turn) EXPECT_EQ(guest.call("surfaces", limit - 3), 7);
  EXPECT_EQ(guest.run("surfaces", limit - 2), Trap::call_stack_exhausted);
}

TEST_F(Exceptions, AHostFunctionMayPassOneOnOrSwallowIt) {
  between = [&](Thread& thread) { return thread.call(guest.index("throws"), {}, {}); };
  EXPECT_EQ(guest.call("catches_from_host"), 7);
  between = [&](Thread& thread) {
    EXPECT_EQ(thread.call(guest.index("throws"), {}, {}), Trap::exception);
    EXPECT_EQ(thread.stack_pointer(), 1024U);
    return Trap::none;
  };
  EXPECT_EQ(guest.call("catches_from_host"), -1);
}

TEST_F(Exceptions, AHostFunctionMayThrowButNotPretendTo) {
  between = [&](Thread& thread) {
    return thread.throw_exception(*make_exception(guest.instance.tag_ids()[0], {{9}}));
  };
  EXPECT_EQ(guest.call("catches_from_host"), 9);
  between = [](Thread&) { return Trap::exception; };
  EXPECT_EQ(guest.run("catches_from_host"), Trap::uncaught_exception);
}

TEST_F(Exceptions, AnInterceptorIsCrossedWithoutATrace) {
  guest.instance.set_interceptor(this);
  guest.instance.set_intercepted(guest.index("throws"), true);
  EXPECT_EQ(guest.call("catches"), 7);
  EXPECT_EQ(intercepted, Trap::exception);
  EXPECT_EQ(guest.thread.stack_pointer(), 512U);
}

TEST_F(Exceptions, ALoopMadeOfThrowsCanBeInterrupted) {
  const std::jthread stopper([&] {
    while (guest.instance.function(guest.index("spins")).body == nullptr) std::this_thread::yield();
    guest.thread.interrupt();
  });
  EXPECT_EQ(guest.run("spins"), Trap::interrupted);
}

TEST_F(Exceptions, LongPayloadsLastInTablesAndGlobals) {
  EXPECT_EQ(guest.run("opens", 0), Trap::null_exception);
  EXPECT_EQ(guest.call("keeps"), 1);
  EXPECT_EQ(guest.results[1], Value{});
  for (int element = 0; const int64_t expected : {-10, -11, -12, -11}) {
    ASSERT_EQ(guest.run("opens", element++), Trap::none);
    EXPECT_EQ(guest.results, (std::vector<Value>{Value::of(expected), {1, 2}, Value::of(1.5F)}));
  }
}

TEST(ExceptionsDeathTest, LongPayloadsAreBoundedAndEqualOnesShareTheirRoom) {
  const auto fill = [] {
    std::vector<uint32_t> payload(4000);
    while (make_exception(1, payload)) ++payload[0];
    const size_t used = payload[0] * std::span(payload).size_bytes();
    payload[0] = 0;
    std::_Exit(used > kept_payload_bytes / 2 && used <= kept_payload_bytes &&
                       make_exception(1, payload)
                   ? 0
                   : 1);
  };
  EXPECT_EXIT(fill(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ferry
