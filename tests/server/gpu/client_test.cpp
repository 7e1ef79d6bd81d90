// Loops through the client, ferry-opencl and a real device.

#include <gmock/gmock.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>
#include <numeric>
#include <thread>

#include "common/wasm/null_guard.hpp"
#include "tests/server/gpu/loop_rig.hpp"
#include "tests/support/eventually.hpp"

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
std::shared_ptr<const Module> divider(std::string_view other_fields = "") {
  return loop_module(R"(
    (local.set $j (i32.shl (local.get $i) (i32.const 2)))
    (local.set $p (i32.add (local.get $b) (local.get $j)))
    (i32.store (local.get $p) (i32.add (i32.load (local.get $p))
      (i32.div_u (i32.load (i32.add (local.get $a) (local.get $j))) (local.get $c))))
    (if (i32.eq (local.get $c) (i32.const 99)) (then (loop $spin
      (i32.store (local.get $p) (i32.add (i32.load (local.get $p)) (i32.const 2)))
      (br_if $spin (i32.eqz (i32.and (i32.load (local.get $a)) (i32.const 1))))))))",
                     other_fields);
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
    const auto restarted = [&] {
      return service.status().restarts > 0 && !service.status().starting;
    };
    ASSERT_TRUE(eventually(restarted)) << service.status().summary;
  }

  void expect_served(std::shared_ptr<const Module> module) {
    LoopRig rig(std::move(module), *service_);
    fill(rig);
    ASSERT_TRUE(rig.offer(count, {in, out, 1})) << rig.finish_call().reasons.at(0);
    rig.finish_call();
    expect_multiples(rig, 1);
  }

  TemporaryFolder folder_;
  TemporaryFolder faults_;
  std::optional<OpenClService> service_;
};

TEST_F(FaultyDriver, OneProgramsFailureLeavesAnothersResultsOnTheDevice) {
  LoopRig bystander(divider(), *service_);
  fill(bystander);
  ASSERT_TRUE(bystander.offer(count, {in, out, 1}));

  EXPECT_EQ(reason_under("launch -5"), "clEnqueueNDRangeKernel failed with CL_OUT_OF_RESOURCES");
  EXPECT_THAT(reason_under("launch -6"), HasSubstr("CL_OUT_OF_HOST_MEMORY"));
  EXPECT_THAT(reason_under("launch -54"), HasSubstr("failed with -54"));
  EXPECT_THAT(reason_under("buffer -4"), HasSubstr("CL_MEM_OBJECT_ALLOCATION_FAILURE"));
  EXPECT_THAT(reason_under("buffer -5"), HasSubstr("CL_OUT_OF_RESOURCES"));
  EXPECT_EQ(reason_under("kernel -5"), "its kernel failed with CL_OUT_OF_RESOURCES");
  EXPECT_THAT(reason_under("memory"), HasSubstr("bad_alloc"));
  for (const char* fault : {"build -5", "build -11"}) {
    EXPECT_THAT(reason_under(fault, divider("(func)")), HasSubstr("clBuildProgram failed"));
  }
  expect_served(divider("(func)"));

  LoopRig unlucky(divider(), *service_);
  ASSERT_TRUE(unlucky.offer(count, {in, out, 1}));
  set_fault("read -5");
  EXPECT_TRUE(unlucky.finish_call().retry);
  set_fault("");
  EXPECT_FALSE(unlucky.offer(count, {in, out, 1}));
  EXPECT_THAT(unlucky.finish_call().reasons, ElementsAre(HasSubstr("clEnqueueReadBuffer failed")));
  EXPECT_TRUE(unlucky.offer(count, {in, out, 1}));

  ASSERT_TRUE(bystander.offer(count, {in, out, 1}));
  EXPECT_FALSE(bystander.finish_call().retry);
  expect_multiples(bystander, 2);
  EXPECT_EQ(service_->status().restarts, 0);
}

TEST_F(FaultyDriver, ALostContextIsReplaced) {
  const int process = service_->status().process_id;
  EXPECT_EQ(reason_under(fmt::format("lost {}", process)), "the driver crashed or hung");
  await_restart(*service_);
  expect_served(divider());
  EXPECT_EQ(service_->status().restarts, 1);
}

TEST_F(FaultyDriver, ADriverReachesNeitherSecretsNorTheNetwork) {
  if (::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) < 2) {
    GTEST_SKIP() << "this kernel lacks part of the sandbox";
  }
  const auto gives = [](int error) { return testing::EndsWith(std::to_string(1000 + error)); };
  const std::string folder = folder_.path();
  EXPECT_THAT(reason_under("open " + folder + "/driver.conf"), gives(0));
  EXPECT_THAT(reason_under("open " + folder + "/key.pem"), gives(EACCES));
  EXPECT_THAT(reason_under("open " + folder + "/state/access/token"), gives(EACCES));
  EXPECT_THAT(reason_under(fmt::format("open /proc/{}/mem", ::getpid())), gives(EACCES));
  EXPECT_THAT(reason_under("create " + folder + "/state/schedule/new"), gives(0));
  EXPECT_THAT(reason_under("create " + folder + "/state/access/new"), gives(EACCES));
  EXPECT_THAT(reason_under("create " + folder + "/new"), gives(EACCES));
  EXPECT_THAT(reason_under("socket"), gives(EPERM));
  EXPECT_THAT(read_text(fmt::format("/proc/{}/status", service_->status().process_id)),
              testing::AllOf(HasSubstr("NoNewPrivs:\t1"), HasSubstr("CapPrm:\t0000000000000000")));
}

TEST_F(Client, AnAnalysisThatFailsCostsOnlyItsOwnLoop) {
  OpenClService service(
      {.placement = Placement::opencl, .patience = 8min, .analysis_memory = 32 << 20});
  std::string loads = "local.get $a";
  for (int i = 0; i < 300'000; ++i) loads += " i32.load";
  LoopRig costly(loop_module(loads + " drop"), service);
  EXPECT_FALSE(costly.offer(count, {in, out, 1}));
  EXPECT_THAT(costly.finish_call().reasons, ElementsAre(HasSubstr("given 32 MiB")));

  const auto damaged = std::make_shared<Module>();
  damaged->bytes = divider()->bytes;
  damaged->bytes.pop_back();
  LoopRig refused(damaged, service);
  EXPECT_FALSE(refused.offer(count, {in, out, 1}));
  EXPECT_THAT(refused.finish_call().reasons, ElementsAre(HasSubstr("byte")));

  EXPECT_TRUE(LoopRig(divider(), service).offer(count, {in, out, 1}));
  EXPECT_EQ(service.status().restarts, 0);
}

TEST_F(Client, WhatTheDriverHasCachedIsCompiledAgainIfItIsDamaged) {
  const TemporaryFolder caches;
  const auto run = [&] {
    const char* usual = std::getenv("XDG_CACHE_HOME");
    const std::string kept = usual != nullptr ? usual : "";
    ::setenv("XDG_CACHE_HOME", caches.path().c_str(), 1);
    OpenClService service({.placement = Placement::opencl, .patience = 8min});
    LoopRig rig(divider(), service);
    fill(rig);
    EXPECT_TRUE(rig.offer(count, {in, out, 1}));
    ::setenv("XDG_CACHE_HOME", kept.c_str(), 1);
    rig.finish_call();
    expect_multiples(rig, 1);
    EXPECT_EQ(service.status().restarts, 0);
  };
  run();
  std::vector<std::filesystem::path> libraries;
  for (const auto& file : std::filesystem::recursive_directory_iterator(caches.path())) {
    if (file.path().filename() == "run_loop.so") libraries.push_back(file);
  }
  if (libraries.empty()) GTEST_SKIP() << "the driver is not PoCL";
  // A flip that the loader would not notice.
  std::string damaged = read_text(libraries[0]);
  damaged.back() ^= 1;
  write_file(libraries[0], damaged);
  run();
  EXPECT_TRUE(read_text(libraries[0]) != damaged);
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
