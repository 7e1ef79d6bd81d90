// Loops through the client, ferry-opencl and a real device.

#include <gmock/gmock.h>

#include <csignal>
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/server/opencl/loop_rig.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t in = 1 << 20;
constexpr uint32_t out = 2 << 20;
constexpr uint32_t count = 100'000;
constexpr uint32_t array_bytes = 98 * sync_page_size;

/// b[i] += a[i] / c, after counting to 2^64 if c is 99. One kernel serves most tests.
std::shared_ptr<const Module> divider() {
  return loop_module(R"(
    (local.set $j (i32.shl (local.get $i) (i32.const 2)))
    (local.set $p (i32.add (local.get $b) (local.get $j)))
    (i32.store (local.get $p) (i32.add (i32.load (local.get $p))
      (i32.div_u (i32.load (i32.add (local.get $a) (local.get $j))) (local.get $c))))
    (if (i32.eq (local.get $c) (i32.const 99)) (then (loop $spin
      (i32.store (local.get $p) (i32.add (i32.load (local.get $p)) (i32.const 2)))
      (br_if $spin (i32.eqz (i32.and (i32.load (local.get $a)) (i32.const 1))))))))");
}

class Client : public testing::Test {
 protected:
  static void fill(LoopRig& rig) {
    std::iota(rig.memory.words(in), rig.memory.words(in) + count, 0);
  }

  static void expect_multiples(LoopRig& rig, uint32_t factor) {
    for (uint32_t i = 0; i < count; ++i) ASSERT_EQ(rig.memory.words(out)[i], factor * i) << i;
  }

  static void await_restart(OpenClService& service) {
    for (int tries = 0; tries < 6000; ++tries) {
      if (service.status().restarts > 0 && !service.status().starting) return;
      std::this_thread::sleep_for(10ms);
    }
    FAIL() << service.status().summary;
  }
};

TEST_F(Client, DataStaysOnTheDeviceUntilSomeoneElseNeedsIt) {
  LoopRig rig(divider());
  fill(rig);
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  EXPECT_EQ(rig.memory.words(out)[7], 0);
  LoopTally tally = rig.finish_call();
  expect_multiples(rig, 2);
  EXPECT_EQ(tally.on_opencl, 2);
  EXPECT_GT(tally.kernel_seconds, 0);
  EXPECT_EQ(tally.bytes_uploaded, 2 * array_bytes);
  EXPECT_EQ(tally.bytes_downloaded, array_bytes);
  EXPECT_EQ(rig.memory.fetched.bytes(), 2 * array_bytes + sync_page_size);

  rig.memory.words(in)[5000] = 1;
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  tally = rig.finish_call();
  EXPECT_EQ(tally.bytes_uploaded, sync_page_size);
  EXPECT_EQ(rig.memory.words(out)[5000], 10001);
  EXPECT_EQ(rig.memory.words(out)[5001], 15003);
}

TEST_F(Client, ARunThatLacksPagesLeavesNoWritesBehind) {
  LoopRig rig(divider());
  fill(rig);
  ASSERT_TRUE(rig.offer(count / 2, {in, out, 1}));
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  rig.finish_call();
  for (uint32_t i = 0; i < count; ++i) {
    ASSERT_EQ(rig.memory.words(out)[i], i < count / 2 ? 2 * i : i) << i;
  }
}

TEST_F(Client, WhatAKernelCannotDoIsLeftToTheThreadsWithMemoryUnchanged) {
  const std::pair<std::array<uint32_t, 3>, const char*> cases[] = {
      {{in, out, 0}, "traps"},
      {{ComparingMemory::size - 4000, out, 1}, "traps"},
      {{0xffff'fff0, out, 1}, "traps"},
      {{in + 2, out, 1}, "misaligned"},
      {{3 << 20, out, 1}, "memory that the server lacks"}};
  for (const auto& [context, reason] : cases) {
    LoopRig rig(divider());
    rig.memory.withheld.add((3 << 20) / sync_page_size + 50);
    fill(rig);
    ASSERT_TRUE(rig.offer(count, {in, out, 1}));
    EXPECT_FALSE(rig.offer(count, context));
    ASSERT_TRUE(rig.offer(count, {in, out, 1}));
    const LoopTally tally = rig.finish_call();
    EXPECT_EQ(tally.on_threads, 1);
    EXPECT_THAT(tally.reasons, ElementsAre(HasSubstr(reason)));
    expect_multiples(rig, 2);
  }
}

TEST_F(Client, ARolledBackCallLeavesNothingOnTheDevice) {
  LoopRig rig(divider());
  fill(rig);
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  rig.memory.forget_loans();
  rig.finish_call();
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  rig.finish_call();
  expect_multiples(rig, 1);
}

TEST_F(Client, AProgramNeverSeesTheOneBefore) {
  for (const bool first : {true, false}) {
    LoopRig rig(divider());
    if (first) fill(rig);
    ASSERT_TRUE(rig.offer(count, {in, out, 1}));
    rig.finish_call();
    expect_multiples(rig, first ? 1 : 0);
  }
}

TEST_F(Client, ACrashWithDataOnTheDeviceCostsOneRetry) {
  OpenClService service({.placement = Placement::opencl});
  LoopRig rig(divider(), service);
  fill(rig);
  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  ::kill(service.status().process_id, SIGKILL);
  await_restart(service);
  EXPECT_TRUE(rig.finish_call().retry);
  expect_multiples(rig, 0);

  EXPECT_FALSE(rig.offer(count, {in, out, 1}));
  const LoopTally retried = rig.finish_call();
  EXPECT_FALSE(retried.retry);
  EXPECT_THAT(retried.reasons, ElementsAre("the driver crashed or hung"));

  ASSERT_TRUE(rig.offer(count, {in, out, 1}));
  rig.finish_call();
  expect_multiples(rig, 1);
}

TEST_F(Client, AKernelThatHangsIsCancelledOrGivenUpOn) {
  // PoCL compiles as a kernel first runs, which must not count against the short patience.
  ASSERT_TRUE(LoopRig(divider()).offer(1, {in, out, 1}));
  OpenClService service({.placement = Placement::opencl, .patience = 3s});
  LoopRig cancelled(divider(), service);
  LoopRig patient(divider(), service);
  ASSERT_TRUE(cancelled.offer(1, {in, out, 1}));
  cancelled.finish_call();
  cancelled.cancelled = true;
  EXPECT_THROW(cancelled.offer(1, {in, out, 99}), Error);
  EXPECT_EQ(service.status().restarts, 0);

  for (int round = 0; round < 2; ++round) {
    EXPECT_FALSE(patient.offer(1, {in, out, 99}));
    EXPECT_THAT(patient.finish_call().reasons, ElementsAre("the driver crashed or hung"));
  }
  await_restart(service);
  EXPECT_EQ(service.figures().restarts, 1);
}

TEST_F(Client, AServerWithoutOpenClSaysSo) {
  const TemporaryFolder no_drivers;
  ::setenv("OCL_ICD_VENDORS", no_drivers.path().c_str(), 1);
  OpenClService service({.placement = Placement::opencl});
  LoopRig rig(divider(), service);
  EXPECT_FALSE(rig.offer(count, {in, out, 1}));
  ::unsetenv("OCL_ICD_VENDORS");
  EXPECT_THAT(rig.finish_call().reasons, ElementsAre("the server has no usable OpenCL device"));
}

TEST_F(Client, PlaceCpuStartsNoProcess) {
  OpenClService service({.placement = Placement::cpu});
  LoopRig rig(divider(), service, Placement::cpu);
  EXPECT_FALSE(rig.offer(count, {in, out, 1}));
  EXPECT_THAT(rig.finish_call().reasons, ElementsAre(HasSubstr("--place cpu")));
  EXPECT_EQ(service.status().process_id, 0);
}

/// Each iteration walks a list from a, and adds the length and its own number to the reduction.
TEST_F(Client, ReducesOverAListThatSpansManyPages) {
  LoopRig rig(loop_module(R"(
    (local.set $j (local.get $i))
    (local.set $p (local.get $a))
    (loop $walk
      (local.set $j (i32.add (local.get $j) (i32.const 1)))
      (br_if $walk (local.tee $p (i32.load (local.get $p)))))
    (i64.store (local.get $partial)
      (i64.add (i64.load (local.get $partial)) (i64.extend_i32_u (local.get $j)))))",
                          R"(
    (func (export "init") (param i32 i32) (i64.store (local.get 1) (i64.const 0)))
    (func (export "merge") (param i32 i32)
      (i64.store (local.get 0) (i64.add (i64.load (local.get 0)) (i64.load (local.get 1))))))"));
  constexpr uint64_t length = 100;
  for (uint32_t node = 0; node + 1 < length; ++node) {
    *rig.memory.words(in + node * sync_page_size) = in + (node + 1) * sync_page_size;
  }
  for (const uint64_t iterations : {1, 17, 300'000}) {
    uint64_t sum = 5;
    std::memcpy(rig.memory.words(LoopRig::result), &sum, sizeof sum);
    ASSERT_TRUE(rig.offer(iterations, {in, 0, 0}));
    rig.finish_call();
    std::memcpy(&sum, rig.memory.words(LoopRig::result), sizeof sum);
    EXPECT_EQ(sum, 5 + iterations * length + iterations * (iterations - 1) / 2);
  }
}

}  // namespace
}  // namespace ferry::test
