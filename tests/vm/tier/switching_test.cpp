// How calls pass between the tiers, and to an interceptor.
#include <thread>

#include "tests/vm/tier/tiered_guest.hpp"

namespace ferry::test {
namespace {

const std::string summing_module = R"(
  (import "env" "host" (func $host))
  (table 1 funcref) (elem (i32.const 0) $sum)
  (func $sum (param $n i32) (result i32) (local $total i32)
    (loop (local.set $total (i32.add (local.get $total) (local.get $n)))
          (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total))
  (func $other (param i32) (result i32) (i32.const -1))
  (elem declare func $other)
  (func $swap (table.set 0 (i32.const 0) (ref.func $other)))
  (func $indirect (param i32) (result i32)
    (call_indirect (param i32) (result i32) (local.get 0) (i32.const 0)))
  (func $main (param i32) (result i32)
    (call $host)
    (i32.add (call $sum (local.get 0)) (call $indirect (local.get 0)))))";

const Imports idle_host{{"host", host_action([](Thread&) { return Trap::none; })}};

TEST(Switching, ARunningProgramUsesNewCodeFromItsNextCall) {
  TieredGuest* running = nullptr;
  TieredGuest guest(summing_module, {{"host", host_action([&](Thread&) {
                                        std::jthread([&] { running->compile({"sum"}); }).join();
                                        return Trap::none;
                                      })}});
  running = &guest;
  EXPECT_EQ(guest.call("main", 10), 110);
  EXPECT_TRUE(guest.interpreted("main"));
  EXPECT_FALSE(guest.interpreted("sum"));
}

TEST(Switching, NativeCodeSeesAChangeOfItsTable) {
  TieredGuest guest(summing_module, idle_host);
  guest.compile({"sum", "indirect", "other"});
  EXPECT_EQ(guest.call("indirect", 4), 10);
  EXPECT_EQ(guest.run("swap"), Trap::none);
  EXPECT_EQ(guest.call("indirect", 4), -1);
  EXPECT_FALSE(guest.interpreted("indirect"));
}

struct CountingInterceptor : Interceptor {
  Trap intercept(Thread& thread, uint32_t function, std::span<const Value> arguments,
                 std::span<Value> results) override {
    ++calls;
    return thread.call_body(function, arguments, results);
  }
  void before_effect(Thread& /*thread*/) override { ++effects; }

  int calls = 0;
  int effects = 0;
};

TEST(Switching, CallsAreInterceptedAndGatedOnEitherTier) {
  using Names = std::initializer_list<std::string_view>;
  for (const Names native :
       {Names{"sum"}, Names{"main", "indirect"}, Names{"main", "indirect", "sum"}}) {
    SCOPED_TRACE(native.size());
    TieredGuest guest(summing_module, idle_host);
    CountingInterceptor interceptor;
    guest.instance.set_interceptor(&interceptor);
    guest.instance.set_intercepted(guest.index("sum"), true);
    guest.compile(native);
    const auto intercepted_in = [&](int n) {
      interceptor.calls = 0;
      EXPECT_EQ(guest.call("main", n), n * (n + 1));
      return interceptor.calls;
    };
    EXPECT_EQ(intercepted_in(10), 2);
    EXPECT_EQ(interceptor.effects, 1);

    CallGate& gate = guest.instance.call_gate(guest.index("sum"));
    gate.limits[gate.limit_count++] = {0, 5, 20};
    gate.shut = false;
    EXPECT_EQ(intercepted_in(10), 2);
    guest.thread.use_call_gates(true);
    EXPECT_EQ(intercepted_in(20), 0);
    EXPECT_EQ(intercepted_in(21), 2);
    EXPECT_EQ(intercepted_in(4), 2);
    EXPECT_EQ(gate.passed, 2);

    guest.thread.set_intercepts(false);
    EXPECT_EQ(intercepted_in(21), 0);
    guest.thread.set_intercepts(true);
    guest.instance.set_intercepted(guest.index("sum"), false);
    EXPECT_EQ(intercepted_in(21), 0);
    for (const std::string_view name : native) EXPECT_FALSE(guest.interpreted(name));
  }
}

TEST(Sampling, CountsTheRunningFunctionAndChangesNoResult) {
  TieredGuest guest(summing_module, idle_host);
  const std::jthread sampler([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) guest.device_tier().sample();
  });
  while (guest.device_tier().samples()[guest.index("sum")] < 100) {
    ASSERT_EQ(guest.call("main", 30'000), 30'000 * 30'001);
  }
  EXPECT_EQ(guest.device_tier().samples()[guest.index("swap")], 0);
}

TEST(Polling, ALoopSeesWhatAnotherThreadWrites) {
  std::atomic<bool> started = false;
  TieredGuest guest(R"((import "env" "host" (func $host)) (memory 1)
    (func $wait (result i32) (local $spins i32)
      (call $host)
      (loop (local.set $spins (i32.add (local.get $spins) (i32.const 1)))
            (br_if 0 (i32.eqz (i32.load (i32.const 64)))))
      (i32.load (i32.const 64))))",
                    {{"host", host_action([&](Thread&) {
                        started = true;
                        return Trap::none;
                      })}});
  guest.compile_all();
  const std::jthread writer([&] {
    while (!started) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    *guest.instance.memory().writable(64, 1) = 7;
  });
  EXPECT_EQ(guest.call("wait"), 7);
  EXPECT_FALSE(guest.interpreted("wait"));
}

}  // namespace
}  // namespace ferry::test
