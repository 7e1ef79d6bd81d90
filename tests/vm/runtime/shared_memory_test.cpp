// Several threads in one instance: their globals, atomics, waits, and growth under their feet.
#include <thread>

#include "tests/vm/interpreter/guest.hpp"

namespace ferry {
namespace {

constexpr auto sharing_functions = R"(
  (global $own (mut i32) (i32.const 5)) (global $wide (mut v128) (v128.const i64x2 1 2))
  (func $bump (result i32 v128)
    (global.set $own (i32.add (global.get $own) (i32.const 1)))
    (global.set $wide (i64x2.add (global.get $wide) (global.get $wide)))
    (global.get $own) (global.get $wide))
  (func $load (param i32) (result i32) (i32.atomic.load offset=4 (local.get 0)))
  (func $store (param i32) (i32.atomic.store (local.get 0) (i32.const 1)))
  (func $wait (param i32 i32 i64) (result i32)
    (memory.atomic.wait32 (local.get 0) (local.get 1) (local.get 2)))
  (func $notify (param i32 i32) (result i32) (memory.atomic.notify (local.get 0) (local.get 1)))

  ;; Counts at 8 with a plain addition, under a lock at 0, and at 16 with an atomic one.
  (func $count (param i32)
    (loop $again
      (block $locked (loop $retry
        (br_if $locked (i32.eqz (i32.atomic.rmw.cmpxchg (i32.const 0) (i32.const 0) (i32.const 1))))
        (drop (call $wait (i32.const 0) (i32.const 1) (i64.const -1)))
        (br $retry)))
      (i32.store (i32.const 8) (i32.add (i32.load (i32.const 8)) (i32.const 1)))
      (i32.atomic.store (i32.const 0) (i32.const 0))
      (drop (call $notify (i32.const 0) (i32.const 1)))
      (drop (i64.atomic.rmw.add (i32.const 16) (i64.const 1)))
      (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
  (func $follow_growth (result i32)
    (loop (br_if 0 (i32.eq (memory.size) (i32.const 2))))
    (i32.store (i32.const 131076) (i32.add (i32.load (i32.const 131072)) (i32.const 3)))
    (i32.load (i32.const 131076))))";

constexpr int64_t forever = -1;
enum WaitResult { was_notified, was_not_equal, has_timed_out };

class SharedMemory : public testing::Test {
 protected:
  /// Makes the call on a new Thread, which stands for another of the program's.
  template <typename... Numbers>
  int32_t call_elsewhere(std::string_view name, Numbers... arguments) {
    Thread thread(guest.instance);
    std::vector<Value> results(guest.instance.module().type_of(guest.index(name)).results.size());
    EXPECT_EQ(thread.call(guest.index(name), std::vector<Value>{Value::of(arguments)...}, results),
              Trap::none);
    return results.empty() ? 0 : results[0].as<int32_t>();
  }

  void await_start_of(std::string_view name) const {
    while (guest.instance.function(guest.index(name)).body == nullptr) std::this_thread::yield();
  }

  test::Guest guest{std::string("(memory 2 4 shared)") + sharing_functions};
};

TEST_F(SharedMemory, EachThreadHasItsOwnGlobals) {
  EXPECT_EQ(guest.call("bump"), 6);
  EXPECT_EQ(call_elsewhere("bump"), 6);
  EXPECT_EQ(guest.call("bump"), 7);
  EXPECT_EQ(guest.results[1], (Value{4, 8}));

  Thread helper(guest.instance);
  helper.copy_globals(guest.thread);
  helper.set_global(0, Value::of(20));
  EXPECT_EQ(helper.global(1), (Value{4, 8}));
  EXPECT_EQ(guest.thread.global(0), Value::of(7));
}

TEST_F(SharedMemory, ALockAndACounterLoseNothing) {
  constexpr int turns = 20'000;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back([&] { call_elsewhere("count", turns); });
  threads.clear();
  EXPECT_EQ(guest.call("load", 4), 4 * turns);
  EXPECT_EQ(guest.call("load", 12), 4 * turns);
}

TEST_F(SharedMemory, AWaitSaysWhyItEnded) {
  EXPECT_EQ(guest.call("wait", 0, 1, forever), was_not_equal);
  EXPECT_EQ(guest.call("wait", 0, 0, int64_t{1000}), has_timed_out);
  EXPECT_EQ(guest.call("notify", 0, 1), 0);

  const std::jthread waiter(
      [&] { EXPECT_EQ(call_elsewhere("wait", 0, 0, forever), was_notified); });
  do {
    EXPECT_EQ(guest.call("notify", 4, -1), 0);
    EXPECT_EQ(guest.call("notify", 0, 0), 0);
  } while (guest.call("notify", 0, -1) != 1);
}

TEST_F(SharedMemory, AnInterruptEndsAWait) {
  const std::jthread stopper([&] {
    await_start_of("wait");
    guest.thread.interrupt();
  });
  EXPECT_EQ(guest.run("wait", 0, 0, forever), Trap::interrupted);
  EXPECT_EQ(call_elsewhere("notify", 0, 1), 0);
}

TEST_F(SharedMemory, AWaitGoesOnAfterASignalsHandler) {
  int woken = 0;
  guest.thread.on_signal([&] {
    woken = call_elsewhere("notify", 0, 1);
    return Trap::none;
  });
  guest.thread.interrupt(Interrupt::signal);
  EXPECT_EQ(guest.call("wait", 0, 0, forever), was_notified);
  EXPECT_EQ(woken, 1);
}

TEST_F(SharedMemory, ARunningThreadSeesThePagesThatAnotherAdds) {
  const std::jthread grower([&] {
    await_start_of("follow_growth");
    guest.instance.memory().grow(1);
  });
  EXPECT_EQ(guest.call("follow_growth"), 3);
}

TEST(Atomics, OnlyASharedMemoryCanBeWaitedOn) {
  test::Guest guest(std::string("(memory 1)") + sharing_functions);
  EXPECT_EQ(guest.run("wait", 0, 0, int64_t{0}), Trap::unshared_wait);
  EXPECT_EQ(guest.call("notify", 0, 1), 0);
}

TEST(Atomics, MeetTheBoundsTheNullGuardAndTheWriteBarrier) {
  test::Guest guest(std::string("(memory 2 2 shared) ;; null guard") + sharing_functions, {},
                    {.watch_writes = true});
  EXPECT_EQ(guest.run("store", 0), Trap::null_pointer);
  EXPECT_EQ(guest.run("load", 0), Trap::null_pointer);
  EXPECT_EQ(guest.run("wait", 0, 0, forever), Trap::null_pointer);
  EXPECT_EQ(guest.run("load", -4), Trap::memory_out_of_bounds);
  EXPECT_EQ(guest.run("notify", 2 * page_size, 1), Trap::memory_out_of_bounds);
  EXPECT_EQ(guest.run("wait", page_size + 2, 0, forever), Trap::unaligned_atomic);

  constexpr uint32_t block = page_size / Memory::block_size;
  EXPECT_EQ(guest.call("load", page_size), 0);
  EXPECT_TRUE(guest.instance.memory().watched(block));
  EXPECT_EQ(guest.run("store", page_size), Trap::none);
  EXPECT_FALSE(guest.instance.memory().watched(block));
}

}  // namespace
}  // namespace ferry
