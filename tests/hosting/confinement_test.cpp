// The sandbox around a real server's workers and compiler.
#include <gmock/gmock.h>
#include <sys/prctl.h>

#include "server/sandbox/analysis.hpp"
#include "server/sandbox/filter.hpp"
#include "tests/hosting/host.hpp"
#include "vm/support/paths.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;
using namespace std::chrono_literals;

TEST(Sandbox, AServingWorkerHasNoPrivileges) {
  if (run_process({{private_path("ferry-confine"), "--check"}}).status != 0) {
    GTEST_SKIP() << "this kernel lacks part of the sandbox";
  }
  Host host({"--require-sandbox"});
  const auto device = host.connect(host.first(), {add_one});
  EXPECT_EQ(device->ask(raw_call(add_one, {1})).result().results().at(0), 2);
  const fs::path process = fmt::format("/proc/{}", host.server().workers().at(0));
  const std::string status = read_text(process / "status");
  EXPECT_THAT(status, HasSubstr("Seccomp:\t2"));
  EXPECT_THAT(status, HasSubstr("NoNewPrivs:\t1"));
  EXPECT_THAT(status, HasSubstr("CapPrm:\t0000000000000000"));
  EXPECT_THAT(read_text(process / "limits"), ContainsRegex("Max open files +64 +64"));
}

TEST(Sandbox, AnalysingAModuleIsStoppedAtItsLimits) {
  const auto module = as_bytes(probe_module());
  EXPECT_THAT((sandbox::Analyst{60s, 1 << 30}.translate(module, peek).source),
              HasSubstr("ferry_abi"));

  std::string text = "(module (memory 1) (func (param i32) (result i32) local.get 0";
  for (int i = 0; i < 100'000; ++i) text += " i32.load";
  const std::vector<uint8_t> costly = assemble(text + "))");
  EXPECT_THAT(([&] { sandbox::Analyst{60s, 16 << 20}.translate(costly, 0); }),
              ThrowsMessage<Error>(HasSubstr("given 16 MiB")));
  EXPECT_THAT(([&] { sandbox::Analyst{0s, 1 << 30}.translate(costly, 0); }),
              ThrowsMessage<Error>(HasSubstr("more than 0 s")));
}

TEST(Sandbox, GccWorksInIt) {
  Host host({"--cc", "gcc"});
  expect_served(host.address(), host.first());
}

/// Makes this process and its children see a kernel without seccomp and Landlock.
[[noreturn]] void serve_on_an_old_kernel() {
  sandbox::Filter filter(SCMP_ACT_ALLOW);
  filter.add(SCMP_ACT_ERRNO(ENOSYS), {"landlock_create_ruleset", "seccomp"});
  filter.add(SCMP_ACT_ERRNO(EINVAL), "prctl", {sandbox::argument_is(0, PR_SET_SECCOMP)});
  filter.load();
  {
    Host host;
    expect_served(host.address(), host.first());
    EXPECT_THAT(host.manage({"--listen", "127.0.0.1:0", "--require-sandbox"}).err,
                HasSubstr("--require-sandbox: this kernel lacks"));
  }
  std::exit(testing::Test::HasFailure() ? 1 : 0);
}

TEST(Sandbox, AKernelWithoutItIsNamedAndStillServes) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(serve_on_an_old_kernel(), testing::ExitedWithCode(0),
              "without seccomp.*without Landlock");
}

TEST(Sandbox, TheCompilerCannotReadTheServersKey) {
  if (run_process({{private_path("ferry-confine"), "--check"}}).status != 0) {
    GTEST_SKIP() << "this kernel lacks part of the sandbox";
  }
  const Host prepared;
  const auto compiler = scratch_file("cc", fmt::format(R"(#!/bin/sh
    [ "$1" = --version ] && echo pretend && exit
    cat {}/access/key.pem >&2)",
                                                       prepared.state().native()));
  fs::permissions(compiler, fs::perms::owner_all);
  const TestServer server({"--place", "cpu", "--state", prepared.state(), "--cc", compiler});
  RawDevice device(server.address(), prepared.first());
  ASSERT_TRUE(device.greet(probe_module()).has_welcome());
  EXPECT_THAT(device.prepare(add_one).ready().error(), HasSubstr("key.pem: Permission denied"));
}

}  // namespace
}  // namespace ferry::test
