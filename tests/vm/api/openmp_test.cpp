// Parallel regions on the interpreter's threads: results, traps and stopping.
#include <gmock/gmock.h>

#include "tests/support/tools.hpp"
#include "tests/vm/api/trapped.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;

/// `run(body)` starts a team on a function of the table, and returns the word at 1 MiB.
Program start_team(std::optional<std::chrono::nanoseconds> timeout = {}) {
  static const Bytecode bytecode(assemble(R"(
    (import "ferry.omp.v1" "parallel" (func $parallel (param i32 i32 i32)))
    (import "ferry.omp.v1" "thread_number" (func $number (result i32)))
    (import "ferry.omp.v1" "barrier" (func $barrier))
    (import "ferry.omp.v1" "atomic_add" (func $add (param i32 i32 i64) (result i64)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "ferry.omp.v1" "task_reserve" (func $reserve (param i32 i32) (result i32)))
    (import "ferry.omp.v1" "task_spawn" (func $spawn (param i32 i32)))
    (import "ferry.omp.v1" "task_end" (func $end))
    (import "ferry.omp.v1" "task_wait" (func $wait))
    (memory 17)
    (global $__stack_pointer (mut i32) (i32.const 0x100000))
    (data (i32.const 0x100000) "\00\00\00\00")
    (data (i32.const 0x100118) "\00\00\00\00\00\00\00\01")
    (table funcref (elem $count $last_crashes $last_spins $others_sleep $chain))
    (func $count (param i32)
      (drop (call $add (i32.const 0x100000) (i32.const 4)
                       (i64.shl (i64.const 1) (i64.extend_i32_u (call $number))))))
    (func $last_crashes (param i32)
      (if (i32.eq (call $number) (i32.const 2)) (then unreachable))
      (loop (br 0)))
    (func $last_spins (param i32)
      (loop (br_if 0 (i32.eq (call $number) (i32.const 2))))
      (call $barrier))
    (func $others_sleep (param i32)
      (call $barrier)
      (if (i32.eq (call $number) (i32.const 2)) (then unreachable))
      (drop (call $poll (i32.const 0x100100) (i32.const 0x100200) (i32.const 1)
                        (i32.const 0x100300))))
    (func $chain (param i32) (local $data i32)
      (if (i64.ge_u (call $add (i32.const 0x100000) (i32.const 4) (i64.const 1)) (i64.const 30000))
        (then return))
      (if (local.tee $data (call $reserve (i32.const 4) (i32.const 0)))
        (then (call $spawn (i32.const 4) (local.get $data)))
        (else (call $chain (i32.const 0)) (call $end)))
      (call $wait))
    (func $run (export "run") (param i32) (result i32)
      (i32.store (i32.const 0x100000) (i32.const 0))
      (call $parallel (local.get 0) (i32.const 0) (i32.const 0))
      (i32.load (i32.const 0x100000))))"));
  ProgramOptions options;
  options.threads = 3;
  options.timeout = timeout;
  return Program(bytecode, {}, options);
}

enum Body : int32_t { count, last_crashes, last_spins, others_sleep, chain, absent };

int32_t run(Program& program, Body body) { return program.call<int32_t>("run", int32_t{body}); }

TEST(EmbedOpenMp, EachThreadOfTheTeamRuns) {
  Program program = start_team();
  EXPECT_EQ(run(program, count), 0b111);
}

TEST(EmbedOpenMp, TasksNestAsDeeplyAsCalls) {
  Program program = start_team();
  EXPECT_EQ(run(program, chain), 30'000 + 3);
}

TEST(EmbedOpenMp, ATrapOnOneThreadEndsThemAll) {
  Program program = start_team();
  const Trapped trapped = trap_of([&] { run(program, last_crashes); });
  EXPECT_EQ(trapped.cause, Trap::unreachable);
  EXPECT_THAT(trapped.backtrace, ElementsAre("last_crashes", "parallel", "run"));
  EXPECT_EQ(trap_of([&] { run(program, others_sleep); }).cause, Trap::unreachable);
  EXPECT_EQ(trap_of([&] { run(program, absent); }).cause, Trap::undefined_element);
  EXPECT_EQ(run(program, count), 0b111);
}

TEST(EmbedOpenMp, TheTimeLimitReachesEveryThread) {
  Program program = start_team(std::chrono::milliseconds(500));
  EXPECT_EQ(trap_of([&] { run(program, last_spins); }).limit, Limit::time);
  EXPECT_EQ(run(program, count), 0b111);
}

}  // namespace
}  // namespace ferry::test
