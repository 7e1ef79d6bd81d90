// Limits, interrupts, backtraces, host calls and several threads in one instance.
#include <gmock/gmock.h>

#include <thread>

#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

using test::Guest;
using test::host_action;

constexpr auto recursion = R"((func $down (param i32) (result i32)
  (if (result i32) (local.get 0)
    (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
    (else (i32.const 1)))))";

constexpr auto c_stack = R"((memory 1) (global $__stack_pointer (mut i32) (i32.const 4096))
  (data (i32.const 4096) "data")
  (func $push (param i32)
    (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (local.get 0))))
  (func $endless (call $push (i32.const 48)) (call $endless))
  (func $leaf (i32.store (i32.sub (global.get $__stack_pointer) (i32.const 16)) (i32.const 1))))";

TEST(Thread, NestsExactlyAsDeepAsItsLimit) {
  Guest guest(recursion, {}, {}, {.max_call_depth = 500});
  EXPECT_EQ(guest.call("down", 499), 500);
  EXPECT_EQ(guest.run("down", 500), Trap::call_stack_exhausted);
  EXPECT_EQ(guest.thread.backtrace().frames.size(), 64U);
  EXPECT_EQ(guest.thread.backtrace().omitted, 500U - 64);
  EXPECT_EQ(guest.thread.depth_left(), 500U);
  EXPECT_EQ(guest.call("down", 499), 500);
}

TEST(Thread, RecursesDeeplyByDefault) { EXPECT_EQ(Guest(recursion).call("down", 90'000), 90'001); }

TEST(Thread, TrapsWhenItsFramesAreFull) {
  Guest guest(recursion, {}, {}, {.stack_bytes = 4096});
  EXPECT_EQ(guest.run("down", 5000), Trap::call_stack_exhausted);
}

TEST(Thread, EndlessRecursionThroughTheHostTraps) {
  Guest guest(R"((import "host" "again" (func $again)) (func $f (call $again)))",
              {{"again", host_action([](Thread& thread) { return thread.call(1, {}, {}); })}});
  EXPECT_EQ(guest.run("f"), Trap::call_stack_exhausted);
}

TEST(Thread, OverflowOfTheCStackTrapsAndRestoresThePointer) {
  Guest guest(c_stack);
  EXPECT_EQ(guest.run("endless"), Trap::c_stack_overflow);
  EXPECT_EQ(guest.thread.stack_pointer(), 4096U);

  guest.thread.set_c_stack(1024, 2048);
  EXPECT_EQ(guest.run("push", 1025), Trap::c_stack_overflow);
  EXPECT_EQ(guest.run("push", 1024), Trap::none);
  EXPECT_EQ(guest.thread.global(0).as<uint32_t>(), 1024U);

  guest.thread.set_c_stack(0, 0);
  EXPECT_EQ(guest.run("leaf"), Trap::c_stack_overflow);
}

TEST(Thread, HasACStackPointerOfItsOwn) {
  Guest guest(c_stack);
  const Thread other(guest.instance);
  EXPECT_EQ(guest.run("push", 96), Trap::none);
  EXPECT_EQ(guest.thread.stack_pointer(), 4000U);
  EXPECT_EQ(other.stack_pointer(), 4096U);
}

TEST(Thread, AnotherThreadInterruptsEveryKindOfLoop) {
  for (const std::string loop :
       {"br 0", "(br_if 0 (i32.const 1))", "(br_table 0 0 (i32.const 1))"}) {
    std::atomic<bool> started = false;
    const auto start = host_action([&](Thread&) {
      started = true;
      started.notify_one();
      return Trap::none;
    });
    Guest guest(R"((import "host" "start" (func $start)) (func $idle)
                   (func $spin (call $start) (loop )" +
                    loop + "))",
                {{"start", start}});
    const std::jthread stopper([&] {
      started.wait(false);
      guest.thread.interrupt(Interrupt::race_lost);
    });
    EXPECT_EQ(guest.run("spin"), Trap::interrupted);
    guest.thread.clear_interrupt(Interrupt::stop);
    EXPECT_EQ(guest.run("idle"), Trap::interrupted);
    guest.thread.clear_interrupt(Interrupt::race_lost);
    EXPECT_EQ(guest.run("idle"), Trap::none);
  }
}

TEST(Thread, ABacktraceCrossesHostCallsAndInstances) {
  Guest library("(func $inner (drop (i32.div_u (i32.const 1) (i32.const 0))))");
  Guest guest(R"((import "library" "inner" (func $imported)) (import "host" "back" (func $back))
    (func $callback (call $imported)) (func $middle (call $back)) (func $outer (call $middle)))",
              {{"inner", &library.instance.function(0)},
               {"back", host_action([](Thread& thread) { return thread.call(2, {}, {}); })}});
  EXPECT_EQ(guest.run("outer"), Trap::integer_divide_by_zero);
  EXPECT_EQ(guest.backtrace(), "inner callback middle outer");
}

TEST(Thread, AHostExceptionIsATrapWithItsText) {
  Guest guest(R"((import "host" "read" (func $read)) (func $f (call $read)))",
              {{"read", host_action([](Thread&) -> Trap { fail("no sensor"); })}});
  EXPECT_EQ(guest.run("f"), Trap::host_error);
  EXPECT_EQ(guest.thread.error_message(), "no sensor");
  EXPECT_EQ(guest.backtrace(), "read f");
}

TEST(Thread, AHostFunctionKeepsItsArgumentsAcrossACallBack) {
  const HostFunction twice{{{ValueType::i32, ValueType::v128, ValueType::i32}, {ValueType::i32}},
                           [](Thread& thread, std::span<const Value> in, std::span<Value> out) {
                             const Trap trap = thread.call(1, in.first(1), out);
                             out[0].low += in[0].low + in[1].high + in[2].low;
                             return trap;
                           }};
  Guest guest(std::string(R"((import "host" "h" (func $h (param i32 v128 i32) (result i32))))") +
                  recursion + R"((func $f (result i32) (i32.add (i32.const 1000)
                    (call $h (i32.const 9) (v128.const i64x2 1 200) (i32.const 30)))))",
              {{"h", twice}});
  EXPECT_EQ(guest.call("f"), 1000 + 10 + 9 + 200 + 30);
}

TEST(Thread, SeveralCompileGrowAndWriteOneInstanceAtOnce) {
  Guest guest(std::string(recursion) + R"((memory 0)
    (func $work (local $page i32)
      (local.set $page (i32.shl (memory.grow (i32.const 1)) (i32.const 16)))
      (i32.store (local.get $page) (i32.add (i32.load (local.get $page))
                                            (call $down (i32.const 99))))))");
  {
    std::vector<std::jthread> workers;
    for (int i = 0; i < 4; ++i) {
      workers.emplace_back([&] {
        Thread thread(guest.instance);
        for (int turn = 0; turn < 25; ++turn) EXPECT_EQ(thread.call(1, {}, {}), Trap::none);
      });
    }
  }
  ASSERT_EQ(guest.instance.memory().pages(), 100U);
  for (size_t page = 0; page < 100; ++page) {
    EXPECT_EQ(guest.instance.memory().data()[page * page_size], 100);
  }
}

TEST(Instance, NamesAnImportThatIsMissingOrOfTheWrongType) {
  const std::string module = R"((import "env" "read_adc" (func (param i32) (result f32))))";
  EXPECT_THAT([&] { Guest guest(module); },
              testing::ThrowsMessage<Error>(testing::StartsWith(
                  "imports env.read_adc (i32) -> f32, which nothing provides")));
  EXPECT_THAT(([&] { Guest guest(module, {{"read_adc", host_action({})}}); }),
              testing::ThrowsMessage<Error>(testing::HasSubstr("but is given () -> ()")));
}

}  // namespace
}  // namespace ferry
