// Modules for wasi-threads, and what their threads mean for the embedding API.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/eventually.hpp"
#include "tests/support/tools.hpp"
#include "tests/vm/api/trapped.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// What a thread does: its argument, and the element of the table that it calls.
enum Job : int32_t { add_own, wait_forever, compute_forever, sleep_forever, divide, leave, report };

/// The word at 0 counts the threads that have begun, and that at 4 is their sum. 8 is a gate.
const Bytecode& spawning() {
  static const Bytecode bytecode(assemble(R"(
    (import "env" "memory" (memory 1 1 shared))
    (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "env" "report" (func $host))
    (global $own (mut i32) (i32.const 5))
    (table funcref (elem $add_own $wait $compute $sleep $divide $leave $report))
    (data (i32.const 88) "\ff\ff\ff\ff\ff\ff\ff\7f")
    (func $add_own
      (drop (i32.atomic.rmw.add (i32.const 4) (global.get $own)))
      (global.set $own (i32.const 1000)))
    (func $wait (export "wait") (drop (memory.atomic.wait32 (i32.const 8) (i32.const 0) (i64.const -1))))
    (func $compute (export "compute") (loop (br 0)))
    (func $sleep (export "sleep")
      (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 160))))
    (func $divide (call $wait) (drop (i32.div_u (i32.const 1) (i32.const 0))))
    (func $leave (call $exit (i32.const 7)))
    (func $report (call $host))
    (func $thread (export "wasi_thread_start") (param i32 i32)
      (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
      (call_indirect (local.get 1)))
    (func (export "spawn") (param i32) (result i32)
      (global.set $own (i32.const 100))
      (call $spawn (local.get 0)))
    (func (export "spawn_and_compute") (param i32) (drop (call $spawn (local.get 0))) (call $compute))
    (func $open (export "open")
      (i32.atomic.store (i32.const 8) (i32.const 1))
      (drop (memory.atomic.notify (i32.const 8) (i32.const -1))))
    (func (export "open_and_sleep") (call $open) (call $sleep))
    (func (export "word") (param i32) (result i32) (i32.atomic.load (local.get 0)))
    (func (export "_start")
      (drop (call $spawn (i32.const 1)))
      (drop (call $spawn (i32.const 2)))
      (drop (call $spawn (i32.const 3)))
      (loop (br_if 0 (i32.ne (i32.atomic.load (i32.const 0)) (i32.const 3))))))"));
  return bytecode;
}

Program with_threads(
    const ProgramOptions& options = {}, const std::function<void(Guest&)>& host = [](Guest&) {}) {
  Imports imports;
  imports.define("env", "report", host);
  return Program(spawning(), imports, options);
}

void start_endless_threads(Program& program) {
  for (const int32_t job : {wait_forever, compute_forever, sleep_forever}) {
    ASSERT_GT(program.call<int32_t>("spawn", job), 0);
  }
  ASSERT_TRUE(eventually([&] { return program.call<int32_t>("word", 0) == 3; }));
}

TEST(Threads, ShareTheMemoryAndStartWithTheInitialGlobals) {
  Program program = with_threads();
  for (int32_t count = 1; count <= 20; ++count) {
    ASSERT_GT(program.call<int32_t>("spawn", int32_t{add_own}), 0);
    ASSERT_TRUE(eventually([&] { return program.call<int32_t>("word", 4) == 5 * count; }));
  }
}

TEST(Threads, EndWhenMainReturns) {
  Program program = with_threads();
  EXPECT_EQ(program.run(), 0);
  EXPECT_THAT([&] { program.call("open"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("its threads were ended")));
}

TEST(Threads, OutliveACallAndEndWithTheProgram) {
  Program program = with_threads();
  start_endless_threads(program);
  EXPECT_TRUE(program.detach_server().functions.empty());
}

TEST(Threads, PassOnATrapWithItsBacktrace) {
  Program program = with_threads();
  start_endless_threads(program);
  program.call<int32_t>("spawn", int32_t{divide});
  const Trapped trapped = trap_of([&] { program.call("open_and_sleep"); });
  EXPECT_EQ(trapped.cause, Trap::integer_divide_by_zero);
  EXPECT_THAT(trapped.backtrace, ElementsAre("divide", "thread"));
}

TEST(Threads, PassOnAnExit) {
  Program program = with_threads();
  const Trapped trapped = trap_of([&] { program.call("spawn_and_compute", int32_t{leave}); });
  EXPECT_EQ(trapped.cause, Trap::exit);
  EXPECT_EQ(trapped.exit_status, 7);
}

TEST(Threads, LeaveATrapBetweenCallsToTheNextCall) {
  std::atomic<bool> may_fail = false;
  Program program = with_threads({}, [&](Guest& guest) {
    may_fail.wait(false);
    throw std::runtime_error(fmt::format("{} began", guest.call<int32_t>("word", 0)));
  });
  program.call<int32_t>("spawn", int32_t{report});
  may_fail = true;
  may_fail.notify_one();
  const Trapped trapped = trap_of([&] {
    for (;; std::this_thread::yield()) program.call<int32_t>("word", 0);
  });
  EXPECT_STREQ(trapped.what(), "1 began");
}

TEST(Threads, EndWithTheTimeLimit) {
  ProgramOptions options;
  options.timeout = std::chrono::milliseconds(100);
  Program program = with_threads(options);
  const Trapped trapped =
      trap_of([&] { program.call("spawn_and_compute", int32_t{sleep_forever}); });
  EXPECT_EQ(trapped.limit, Limit::time);
}

TEST(Threads, EndWithAStop) {
  Program program = with_threads();
  start_endless_threads(program);
  std::jthread stopper([&] { program.stop(); });
  EXPECT_EQ(trap_of([&] { program.call("wait"); }).cause, Trap::interrupted);
}

TEST(Threads, AreRefusedPastTheLimitUntilOneEnds) {
  constexpr int32_t again = -6;
  Program program = with_threads();
  int32_t count = 0;
  int32_t id = 0;
  while ((id = program.call<int32_t>("spawn", int32_t{wait_forever})) > 0) ++count;
  EXPECT_EQ(id, again);
  if (sizeof(void*) == 8) {
    EXPECT_EQ(count, 1024);
  }
  program.call("open");
  EXPECT_TRUE(eventually([&] { return program.call<int32_t>("spawn", int32_t{add_own}) > 0; }));
}

TEST(Threads, NeedASharedMemoryAndAnEntry) {
  const auto load = [](const std::string& rest) {
    Program(Bytecode(
        assemble(R"((import "wasi" "thread-spawn" (func (param i32) (result i32))))" + rest)));
  };
  EXPECT_THAT([&] { load("(memory 1)"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("its memory is not shared")));
  EXPECT_THAT([&] { load("(memory 1 1 shared)"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("does not export wasi_thread_start")));
}

}  // namespace
}  // namespace ferry::test
