// A team on the server in a module with a shared memory: its globals, its atomics and its waits.
#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "tests/translator/native_instance.hpp"

namespace ferry::test {
namespace {

/// Each body is run by a team of three, with the address of a word that starts as zero.
constexpr std::string_view team_program = R"((module
  (import "ferry.omp.v1" "parallel" (func $parallel (param i32 i32 i32)))
  (import "ferry.omp.v1" "worker" (func $worker (result i32)))
  (import "ferry.omp.v1" "barrier" (func $barrier))
  (import "ferry.omp.v1" "atomic_add" (func $add (param i32 i32 i64) (result i64)))
  (import "env" "memory" (memory 32 32 shared))
  (data (i32.const 2000000) "x")
  (global $__stack_pointer (mut i32) (i32.const 2000000))
  (global $tls (export "__tls_base") (mut i32) (i32.const 2000016))
  (global (export "__ferry_worker_tls") (mut i32) (i32.const 2000100))
  (global (export "__ferry_worker_tls_stride") (mut i32) (i32.const 100))
  (global $own (mut i32) (i32.const 40))
  (table funcref (elem $notes $counts $forsakes $waits_for_busy))
  (func $notes (param i32)
    (global.set $own (i32.add (global.get $own) (i32.add (call $worker) (i32.const 1))))
    (call $barrier)
    (i32.store (global.get $tls) (global.get $own)))
  (func $counts (param $lock i32) (local $round i32)
    (loop $rounds
      (block (loop
        (br_if 1 (i32.eqz (i32.atomic.rmw.xchg (local.get $lock) (i32.const 1))))
        (drop (memory.atomic.wait32 (local.get $lock) (i32.const 1) (i64.const -1)))
        (br 0)))
      (i32.store offset=4 (local.get $lock) (i32.add (i32.load offset=4 (local.get $lock)) (i32.const 1)))
      (i32.atomic.store (local.get $lock) (i32.const 0))
      (drop (memory.atomic.notify (local.get $lock) (i32.const 1)))
      (drop (call $add (i32.add (local.get $lock) (i32.const 8)) (i32.const 4) (i64.const 2)))
      (br_if $rounds (i32.ne (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 20000)))))
  (func $forsakes (param i32)
    (if (i32.eq (call $worker) (i32.const 1)) (then (drop (call $wait (local.get 0) (i64.const -1)))))
    (call $barrier))
  (func $waits_for_busy (param i32)
    (loop (br_if 0 (i32.eq (call $worker) (i32.const 1))))
    (drop (call $wait (local.get 0) (i64.const -1))))
  (func $wait (export "wait") (param i32 i64) (result i32)
    (memory.atomic.wait32 (local.get 0) (i32.const 0) (local.get 1)))
  (func (export "add") (param i32) (result i64) (call $add (local.get 0) (i32.const 2) (i64.const 1)))
  (func (export "team") (param i32) (call $parallel (local.get 0) (i32.const 2001000) (i32.const 3)))))";

class ServerTeam : public testing::Test {
 protected:
  enum Body : uint32_t { notes, counts, forsakes, waits_for_busy };
  static constexpr uint32_t word = 2001000;

  uint32_t load(uint32_t address) {
    uint32_t value = 0;
    std::memcpy(&value, program.memory.base() + address, sizeof value);
    return value;
  }

  NativeInstance program{team_program};
};

TEST_F(ServerTeam, GivesEachMemberItsOwnGlobalsAndThreadLocalBlock) {
  for (const uint32_t start : {40, 41}) {
    ASSERT_EQ(program.call("team", {{notes}}).kind, Outcome::Kind::done);
    EXPECT_EQ(load(2000016), start + 1);
    EXPECT_EQ(load(2000200), start + 2);
    EXPECT_EQ(load(2000300), start + 3);
  }
}

TEST_F(ServerTeam, TakesALockByWaitingAndNotifying) {
  ASSERT_EQ(program.call("team", {{counts}}).kind, Outcome::Kind::done);
  EXPECT_EQ(load(word + 4), 60000);
  EXPECT_EQ(load(word + 8), 120000);
}

TEST_F(ServerTeam, GivesBackAWaitThatNoThreadCanEnd) {
  EXPECT_EQ(program.call("wait", {{word}, {0}}).results, std::vector{Value{2}});
  EXPECT_EQ(program.call("wait", {{2000000}, {UINT64_MAX}}).results, std::vector{Value{1}});
  for (const Outcome& outcome :
       {program.call("wait", {{word}, {UINT64_MAX}}), program.call("team", {{forsakes}})}) {
    EXPECT_EQ(outcome.kind, Outcome::Kind::host_call);
    EXPECT_EQ(outcome.reason, "a wait that no thread of the server can end");
  }
}

TEST_F(ServerTeam, WaitsForABusyMemberUntilTheCallIsCancelled) {
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
    program.runner.cancel();
  });
  EXPECT_EQ(program.call("team", {{waits_for_busy}}).kind, Outcome::Kind::abandoned);
}

TEST_F(ServerTeam, ChecksTheAddressesOfAtomicsAndWaits) {
  EXPECT_EQ(program.call("add", {{2000000}}).results, std::vector{Value{'x'}});
  EXPECT_EQ(program.call("add", {{word + 1}}).reason,
            "an atomic variable or a lock is not aligned");
  EXPECT_EQ(program.call("add", {{32 << 16}}).trap, Trap::memory_out_of_bounds);
  EXPECT_EQ(program.call("wait", {{word + 2}, {0}}).trap, Trap::unaligned_atomic);
  EXPECT_EQ(program.call("wait", {{32 << 16}, {0}}).trap, Trap::memory_out_of_bounds);
}

}  // namespace
}  // namespace ferry::test
