// Whichever functions have native code, a trap has the interpreter's cause and backtrace.
#include <array>

#include "tests/vm/tier/tiered_guest.hpp"

namespace ferry::test {
namespace {

/// The loops make the interpreter enter native code even for such short functions.
const std::string trapping_module = R"(
  (import "env" "host" (func $host))
  (memory 2 3) ;; null guard
  (global $__stack_pointer (mut i32) (i32.const 131072))
  (table 4 funcref) (elem (i32.const 1) $leaf $inner)
  (type $two (func (param i32 i32) (result i32)))
  (func $outer (param $kind i32) (param $x i32) (result i32)
    (loop) (call $middle (local.get $kind) (local.get $x)))
  (func $middle (param $kind i32) (param $x i32) (result i32)
    (loop) (drop (call $leaf))
    (call_indirect (type $two) (local.get $kind) (local.get $x) (i32.const 2)))
  (func $leaf (result i32) (loop) (i32.const 1))
  (func $inner (param $kind i32) (param $x i32) (result i32)
    (loop) (drop (call $leaf))
    (block (block (block (block (block (block (block (block (block
      (br_table 0 1 2 3 4 5 6 7 8 (local.get $kind)))
      (return (i32.load offset=4 (local.get $x))))
      (i32.store (i32.add (local.get $x) (i32.const 8)) (i32.const 1)) (return (i32.const 0)))
      (return (i32.div_s (i32.const 1) (local.get $x))))
      (return (call_indirect (type $two) (i32.const 8) (i32.const 0) (local.get $x))))
      (call $host) (return (i32.const 0)))
      (memory.fill (local.get $x) (i32.const 1) (i32.const 64)) (return (i32.const 0)))
      (global.set $__stack_pointer (i32.sub (global.get $__stack_pointer) (local.get $x)))
      (global.set $__stack_pointer (i32.const 131072)) (return (i32.const 0)))
      (if (local.get $x) (then
        (return (call $middle (i32.const 7) (i32.sub (local.get $x) (i32.const 1))))))
      (return (i32.const 0)))
    (unreachable))
)";

struct TrapCase {
  uint32_t kind;
  uint32_t x;
  Trap trap;
};

constexpr uint32_t depth_limit = 1000;
constexpr TrapCase trap_cases[] = {
    {0, 131064, Trap::none},
    {0, 131065, Trap::memory_out_of_bounds},
    {0, 0x80000000, Trap::memory_out_of_bounds},
    {0, 16, Trap::null_pointer},
    {1, 65528, Trap::none},
    {1, 60000, Trap::null_pointer},
    {1, 131061, Trap::memory_out_of_bounds},
    {2, 0, Trap::integer_divide_by_zero},
    {3, 0, Trap::uninitialized_element},
    {3, 1, Trap::indirect_call_type_mismatch},
    {3, 2, Trap::unreachable},
    {3, 4, Trap::undefined_element},
    {4, 0, Trap::host_error},
    {5, 131009, Trap::memory_out_of_bounds},
    {5, 0, Trap::null_pointer},
    {6, 1024, Trap::none},
    {6, 131073, Trap::c_stack_overflow},
    {7, (depth_limit - 4) / 2, Trap::none},
    {7, (depth_limit - 4) / 2 + 1, Trap::call_stack_exhausted},
};

class EveryMixOfTiers : public testing::TestWithParam<bool> {};

TEST_P(EveryMixOfTiers, TrapsAsTheInterpreterDoes) {
  const Imports imports{{"host", host_action([](Thread& thread) { return thread.fail("no"); })}};
  const ThreadOptions limits{.max_call_depth = depth_limit};
  Guest plain(trapping_module, imports, {}, limits);
  constexpr std::array names = {"outer", "middle", "inner", "leaf"};
  for (unsigned mix = 1; mix <= 1U << names.size(); ++mix) {
    TieredGuest guest(trapping_module, imports, {.explicit_bounds = GetParam()}, limits);
    if (mix == 1U << names.size()) guest.compile_all();
    for (size_t i = 0; i < names.size(); ++i) {
      if ((mix >> i & 1) != 0) guest.compile({names[i]});
    }
    for (const auto& [kind, x, trap] : trap_cases) {
      SCOPED_TRACE(fmt::format("mix {}, kind {}, x {}", mix, kind, x));
      ASSERT_EQ(plain.run("outer", kind, x), trap);
      EXPECT_EQ(guest.run("outer", kind, x), trap);
      EXPECT_EQ(guest.thread.stack_pointer(), plain.thread.stack_pointer());
      if (trap == Trap::none) continue;
      EXPECT_EQ(guest.backtrace(), plain.backtrace());
      EXPECT_EQ(guest.thread.backtrace().omitted, plain.thread.backtrace().omitted);
      // A fault does not say which instruction of compiled code it is at.
      const bool faults =
          kind < 2 || trap == Trap::null_pointer || trap == Trap::call_stack_exhausted;
      EXPECT_EQ(offsets_of(guest.thread, faults), offsets_of(plain.thread, faults));
    }
    for (const char* name : names) {
      EXPECT_NE(guest.interpreted(name), guest.device_tier().has(guest.index(name))) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Bounds, EveryMixOfTiers, testing::Bool(),
                         [](const auto& test) { return test.param ? "explicit" : "guarded"; });

const std::string recursing_module = R"(
  (func $down (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
      (else (i32.const 0)))))";

TEST(NativeDepth, IsNotBoundedByTheStackOfTheCallingThread) {
  const uint32_t depth = sizeof(void*) == 4 ? 300'000 : 2'000'000;
  TieredGuest guest(recursing_module, {}, {}, {.max_call_depth = depth});
  guest.compile_all();
  EXPECT_EQ(guest.call("down", depth - 1), depth - 1);
  EXPECT_EQ(guest.run("down", depth), Trap::call_stack_exhausted);
  EXPECT_FALSE(guest.interpreted("down"));
}

TEST(NativeDepth, AFullStackIsATrap) {
  TieredGuest guest(recursing_module, {}, {}, {.max_call_depth = 20'000'000, .stack_bytes = 65536});
  guest.compile_all();
  EXPECT_EQ(guest.run("down", 19'000'000), Trap::call_stack_exhausted);
  EXPECT_EQ(guest.call("down", 100), 100);
  EXPECT_FALSE(guest.interpreted("down"));
}

TEST(NativeCode, ThatIsNoUnitIsRefused) {
  TieredGuest guest(recursing_module);
  for (const std::string& bytes :
       {std::string(), std::string(4096, 'x'), read_text("/bin/sh").substr(0, 200)}) {
    EXPECT_THROW(guest.device_tier().install(bytes), Error);
  }
  EXPECT_EQ(guest.call("down", 3), 3);
}

}  // namespace
}  // namespace ferry::test
