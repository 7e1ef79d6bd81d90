// Signals that a host sends to its program.
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "tests/support/tools.hpp"
#include "tests/vm/api/trapped.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;

/// What `set` takes for an action: an element of the table, or one of the first two.
enum Reaction : int32_t { ignoring = -1, by_default, counting, crashing };

/// The word at 0 counts the handler's runs. `ready` tells the host to send a signal.
const Bytecode& signalled() {
  static const Bytecode bytecode(assemble(R"(
    (import "ferry.posix.v1" "signal_setup" (func $setup (param i32 i32 i32) (result i32)))
    (import "ferry.posix.v1" "signal_action" (func $action (param i32 i32 i32) (result i32)))
    (import "ferry.posix.v1" "signal_mask" (func $mask (param i32 i64 i32) (result i32)))
    (import "ferry.posix.v1" "signal_timer" (func $timer (param i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
    (import "env" "ready" (func $ready))
    (memory 1 1 shared)
    (global $__stack_pointer (mut i32) (i32.const 32768))
    (table 3 funcref)
    (elem (i32.const 1) $count $crash)
    (data (i32.const 88) "\ff\ff\ff\ff\ff\ff\ff\7f")
    (func $count (param i32)
      (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
      (drop (memory.atomic.notify (i32.const 0) (i32.const -1))))
    (func $crash (unreachable))
    (func (export "set") (param i32 i32) (result i32)
      (drop (call $setup (i32.const 32768) (i32.const 32768) (i32.const 1)))
      (i32.store (i32.const 16) (local.get 1))
      (call $action (local.get 0) (i32.const 16) (i32.const 0)))
    (func $block (export "block") (param i64) (drop (call $mask (i32.const 2) (local.get 0) (i32.const 0))))
    (func (export "runs") (result i32) (i32.atomic.load (i32.const 0)))
    (func $compute (export "compute") (param i32)
      (call $ready)
      (loop (br_if 0 (i32.lt_u (i32.atomic.load (i32.const 0)) (local.get 0)))))
    (func (export "wait")
      (call $ready)
      (drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1))))
    (func $sleep (export "sleep") (result i32)
      (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 160)))
    (func (export "tick") (param i64 i64)
      (i64.store (i32.const 32) (local.get 0))
      (i64.store (i32.const 40) (local.get 1))
      (drop (call $timer (i32.const 0) (i32.const 32) (i32.const 0))))
    (func (export "spawn") (drop (call $spawn (i32.const 0))))
    (func (export "wasi_thread_start") (param i32 i32)
      (call $block (i64.const 0))
      (loop (drop (call $sleep)) (br 0))))"));
  return bytecode;
}

class Signals : public testing::Test {
 protected:
  static Imports imports_of(std::atomic<bool>& ready) {
    Imports imports;
    imports.define("env", "ready", [&ready](Guest&) {
      ready = true;
      ready.notify_one();
    });
    return imports;
  }

  void set(int number, Reaction reaction) {
    ASSERT_EQ(program_.call<int32_t>("set", number, int32_t{reaction}), 0);
  }
  void block(int number) { program_.call("block", int64_t{1} << (number - 1)); }
  std::jthread send_when_ready(int number) {
    return std::jthread([this, number] {
      ready_.wait(false);
      EXPECT_TRUE(program_.signal(number));
    });
  }

  std::atomic<bool> ready_ = false;
  Program program_{signalled(), imports_of(ready_)};
};

TEST_F(Signals, AreLeftToTheHostUnlessTheProgramTakesThem) {
  EXPECT_TRUE(program_.uses_signals());
  EXPECT_FALSE(program_.signal(SIGTERM));
  EXPECT_FALSE(program_.signal(SIGKILL));
  EXPECT_FALSE(program_.signal(1000));
  set(SIGTERM, ignoring);
  EXPECT_TRUE(program_.signal(SIGTERM));
  EXPECT_EQ(program_.call<int32_t>("runs"), 0);

  Program plain(Bytecode(assemble("(memory 1)")));
  EXPECT_FALSE(plain.uses_signals());
  EXPECT_FALSE(plain.signal(SIGTERM));
}

TEST_F(Signals, LeaveTheHostsOwnActionsAlone) {
  set(SIGUSR2, counting);
  struct sigaction action = {};
  ASSERT_EQ(::sigaction(SIGUSR2, nullptr, &action), 0);
  EXPECT_EQ(action.sa_handler, SIG_DFL);
}

TEST_F(Signals, RunTheirHandlerWhileTheProgramComputes) {
  set(SIGTERM, counting);
  const std::jthread sender = send_when_ready(SIGTERM);
  program_.call("compute", 1);
  EXPECT_EQ(program_.call<int32_t>("runs"), 1);
}

TEST_F(Signals, RunTheirHandlerWhileTheProgramWaits) {
  set(SIGTERM, counting);
  const std::jthread sender = send_when_ready(SIGTERM);
  program_.call("wait");
  EXPECT_EQ(program_.call<int32_t>("runs"), 1);
}

TEST_F(Signals, EndASleep) {
  constexpr int32_t interrupted = 27;
  set(SIGALRM, counting);
  program_.call("tick", int64_t{1'000'000}, int64_t{1'000'000});
  EXPECT_EQ(program_.call<int32_t>("sleep"), interrupted);
  EXPECT_GE(program_.call<int32_t>("runs"), 1);
}

TEST_F(Signals, GoToAThreadThatDoesNotBlockThem) {
  set(SIGTERM, counting);
  block(SIGTERM);
  EXPECT_TRUE(program_.signal(SIGTERM));
  program_.call("compute", 0);
  EXPECT_EQ(program_.call<int32_t>("runs"), 0);
  program_.call("spawn");
  program_.call("compute", 1);
  EXPECT_EQ(program_.call<int32_t>("runs"), 1);
}

TEST_F(Signals, EndTheProgramOnceTheyAreUnblocked) {
  block(SIGUSR1);
  EXPECT_TRUE(program_.signal(SIGUSR1));
  const Trapped trapped = trap_of([&] { block(SIGUSR2); });
  EXPECT_EQ(trapped.cause, Trap::exit);
  EXPECT_EQ(trapped.exit_status, 128 + SIGUSR1);
  EXPECT_EQ(program_.fatal_signal(), SIGUSR1);
}

TEST_F(Signals, PassOnAHandlersTrap) {
  set(SIGTERM, crashing);
  const std::jthread sender = send_when_ready(SIGTERM);
  const Trapped trapped = trap_of([&] { program_.call("compute", 1); });
  EXPECT_EQ(trapped.cause, Trap::unreachable);
  EXPECT_THAT(trapped.backtrace, ElementsAre("crash", "compute"));
}

}  // namespace
}  // namespace ferry::test
