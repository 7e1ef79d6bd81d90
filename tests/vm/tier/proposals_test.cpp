// Exceptions, tail calls and threads' own globals, whichever functions have native code.
#include <thread>

#include "tests/vm/tier/tiered_guest.hpp"

namespace ferry::test {
namespace {

/// Runs `check` with the functions of each subset compiled, one to a unit, and then with all of the
/// module in one unit.
void for_each_mix(const std::string& fields, const Imports& imports,
                  const std::vector<std::string_view>& names, const auto& check) {
  for (unsigned mix = 1; mix <= 1U << names.size(); ++mix) {
    SCOPED_TRACE(fmt::format("mix {}", mix));
    TieredGuest guest(fields, imports, {}, {.max_call_depth = 200});
    if (mix == 1U << names.size()) guest.compile_all();
    for (size_t i = 0; i < names.size(); ++i) {
      if ((mix >> i & 1) != 0) guest.compile({names[i]});
    }
    check(guest, mix);
  }
}

/// `middle` counts its cleanups. `inner` throws one tag or the other, or has the host call
/// `throws`.
const std::string unwinding_module = R"(
  (import "env" "host" (func $host))
  (tag $small (param i32)) (tag $large (param f64 i64 i32))
  (global $cleanups (mut i32) (i32.const 0))
  (table $calls funcref (elem $inner)) (table $kept 1 exnref)
  (func $throws (throw $small (i32.const 5)))
  (func $inner (param $kind i32) (result i32)
    (loop)
    (block (block (block (block (br_table 0 1 2 3 (local.get $kind)))
      (throw $small (i32.const 7)))
      (throw $large (f64.const 1.5) (i64.const 2) (i32.const 9)))
      (call $host))
    (i32.const 1))
  (func $middle (param $kind i32) (result i32) (local $pending exnref)
    (loop)
    (local.set $pending (block (result exnref)
      (try_table (catch_all_ref 0)
        (return (call_indirect $calls (param i32) (result i32) (local.get $kind) (i32.const 0))))
      (unreachable)))
    (global.set $cleanups (i32.add (global.get $cleanups) (i32.const 1)))
    (table.set $kept (i32.const 0) (local.get $pending))
    (if (ref.is_null (table.get $kept (i32.const 0))) (then (unreachable)))
    (throw_ref (table.get $kept (i32.const 0))))
  (func $outer (param $kind i32) (param $then_traps i32) (result i32) (local $found i32)
    (loop)
    (local.set $found (block (result i32)
      (block (result f64 i64 i32)
        (try_table (catch 0 1) (catch 1 0) (return (call $middle (local.get $kind))))
        (unreachable))
      (local.set $found) (drop) (i32.trunc_f64_s) (local.get $found) (i32.add)))
    (if (local.get $then_traps) (then (unreachable)))
    (local.get $found)))";

TEST(NativeExceptions, CrossTiersAndTheHostBothWays) {
  const Imports imports{
      {"host", host_action([](Thread& thread) { return thread.call(1, {}, {}); })}};
  Guest plain(unwinding_module, imports);
  for_each_mix(
      unwinding_module, imports, {"outer", "middle", "inner"}, [&](TieredGuest& guest, unsigned) {
        EXPECT_EQ(guest.call("outer", 0, 0), 7);
        EXPECT_EQ(guest.call("outer", 1, 0), 10);
        EXPECT_EQ(guest.call("outer", 2, 0), 5);
        EXPECT_EQ(guest.call("outer", 3, 0), 1);
        EXPECT_EQ(guest.thread.global(0), Value{3});
        for (const int kind : {0, 2}) {
          EXPECT_EQ(guest.run("outer", kind, 1), Trap::unreachable);
          EXPECT_EQ(guest.backtrace(), "outer");
          EXPECT_EQ(guest.run("middle", kind), Trap::uncaught_exception);
          EXPECT_EQ(plain.run("middle", kind), Trap::uncaught_exception);
          EXPECT_EQ(guest.backtrace(), plain.backtrace());
          EXPECT_EQ(offsets_of(guest.thread), offsets_of(plain.thread));
        }
        for (const char* name : {"outer", "middle", "inner"}) {
          EXPECT_NE(guest.interpreted(name), guest.device_tier().has(guest.index(name))) << name;
        }
      });
}

TEST(NativeExceptions, PassThroughAModuleThatHasNoHandler) {
  TieredGuest guest(R"((import "env" "host" (func $host)) (tag $tag)
    (global $went_on (mut i32) (i32.const 0))
    (func $throws (loop) (throw $tag))
    (func $asks (loop) (call $host) (global.set $went_on (i32.const 1))))",
                    {{"host", host_action([](Thread& thread) { return thread.call(1, {}, {}); })}});
  guest.compile_all();
  EXPECT_EQ(guest.run("asks"), Trap::uncaught_exception);
  EXPECT_EQ(guest.backtrace(), "throws asks");
  EXPECT_EQ(guest.thread.global(0), Value{0});
}

TEST(NativeExceptions, DoNotLeaveAnImportThatNeverThrows) {
  TieredGuest guest(
      R"((import "ferry.omp.v1" "region" (func $region)) (tag $tag)
    (func $throws (throw $tag))
    (func $tries (loop) (try_table (catch_all 0) (call $region))))",
      {{"region", host_action([](Thread& thread) { return thread.call(1, {}, {}); })}});
  EXPECT_EQ(guest.run("tries"), Trap::uncaught_exception);
  guest.compile_all();
  EXPECT_EQ(guest.run("tries"), Trap::uncaught_exception);
}

/// A cycle of three types, through both kinds of table. At its end it divides, or throws.
const std::string cycling_module = R"(
  (tag $tag (param i32))
  (table $first funcref (elem $third)) (table $second funcref (elem $start))
  (func $start (param $n i32) (param $by i32) (result i32 i64)
    (if (local.get $n) (then
      (return_call $next (i64.const 3) (i32.sub (local.get $n) (i32.const 1)) (local.get $by))))
    (return_call $divide (f32.const 12) (local.get $by)))
  (func $next (param i64 i32 i32) (result i32 i64)
    (return_call_indirect $first (param f64 i32 i32) (result i32 i64)
      (f64.const 1) (local.get 1) (local.get 2) (i32.const 0)))
  (func $third (param f64 i32 i32) (result i32 i64)
    (return_call_indirect $second (param i32 i32) (result i32 i64)
      (local.get 1) (local.get 2) (i32.const 0)))
  (func $divide (param f32 i32) (result i32 i64)
    (if (i32.lt_s (local.get 1) (i32.const 0)) (then (throw $tag (i32.const 99))))
    (i32.div_s (i32.trunc_f32_s (local.get 0)) (local.get 1)) (i64.const 8))
  (func $run (param i32 i32) (result i32)
    (try_table (catch 0 0)
      (return (i32.add (i32.wrap_i64 (call $start (local.get 0) (local.get 1))))))
    (unreachable))
  (func $swaps (param $n i32) (param $a i32) (param $b i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (local.get $a))))
    (return_call $swaps (i32.sub (local.get $n) (i32.const 1)) (local.get $b) (local.get $a))))";

TEST(NativeTailCalls, TakeConstantDepthInEveryMixOfTiers) {
  for_each_mix(cycling_module, {}, {"start", "next", "third"},
               [](TieredGuest& guest, unsigned mix) {
                 EXPECT_EQ(guest.call("run", 100'000, 4), 11);
                 EXPECT_EQ(guest.call("run", 100'000, -1), 99);
                 EXPECT_EQ(guest.call("swaps", 100'001, 1, 2), 2);
                 EXPECT_EQ(guest.run("run", 100'000, 0), Trap::integer_divide_by_zero);
                 if (mix != 8) return;
                 EXPECT_EQ(guest.backtrace(), "divide run");
                 for (const char* name : {"start", "next", "third", "swaps"}) {
                   EXPECT_FALSE(guest.interpreted(name)) << name;
                 }
               });
}

const std::string sharing_module = R"(
  (memory 1 1 shared)
  (global $__tls_base (export "__tls_base") (mut i32) (i32.const 16))
  (global $other (mut i64) (i64.const 5))
  (func $bump (result i32)
    (global.set $__tls_base (i32.add (global.get $__tls_base) (i32.const 1)))
    (global.set $other (i64.add (global.get $other) (i64.const 1)))
    (global.get $__tls_base))
  (func $await (result i32) (memory.atomic.wait32 offset=4 (i32.const 4) (i32.const 0) (i64.const -1)))
  (func $wake (result i32) (memory.atomic.notify (i32.const 8) (i32.const 1)))
  (func $spin (result i32)
    (loop (i32.store (i32.const 32) (i32.add (i32.load (i32.const 32)) (i32.const 1)))
          (br_if 0 (i32.eqz (i32.load (i32.const 36)))))
    (i32.const 1))
  (func $release (result i32)
    (loop (br_if 0 (i32.eqz (i32.atomic.load (i32.const 32)))))
    (i32.atomic.rmw.add (i32.const 36) (i32.const 1))))";

TEST(NativeThreads, HaveGlobalsOfTheirOwn) {
  TieredGuest guest(sharing_module);
  guest.compile_all();
  EXPECT_EQ(guest.call("bump"), 17);
  Thread second(guest.instance);
  second.set_global(0, {100});
  Value result;
  EXPECT_EQ(second.call(guest.index("bump"), {}, {&result, 1}), Trap::none);
  EXPECT_EQ(result, Value{101});
  EXPECT_EQ(guest.call("bump"), 18);
  EXPECT_EQ(guest.thread.global(0), Value{18});
  EXPECT_EQ(guest.thread.global(1), Value{7});
  EXPECT_EQ(second.global(1), Value{6});
  EXPECT_FALSE(guest.interpreted("bump"));
}

TEST(NativeThreads, WakeEachOtherAndSeePlainAccessesInALoop) {
  TieredGuest guest(sharing_module);
  guest.compile_all();
  const std::jthread other([&] {
    Thread thread(guest.instance);
    Value result{9};
    EXPECT_EQ(thread.call(guest.index("await"), {}, {&result, 1}), Trap::none);
    EXPECT_EQ(result, Value{0});
    EXPECT_EQ(thread.call(guest.index("spin"), {}, {&result, 1}), Trap::none);
  });
  while (guest.call("wake") == 0) std::this_thread::yield();
  EXPECT_EQ(guest.call("release"), 0);
  EXPECT_FALSE(guest.interpreted("await") || guest.interpreted("spin"));
}

}  // namespace
}  // namespace ferry::test
