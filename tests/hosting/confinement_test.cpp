// The sandbox around a real server's workers and compiler.
#include <gmock/gmock.h>
#include <sys/prctl.h>

#include <csignal>
#include <fstream>

#include "common/base/paths.hpp"
#include "server/sandbox/analysis.hpp"
#include "server/sandbox/filter.hpp"
#include "tests/hosting/host.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;
using namespace std::chrono_literals;

bool kernel_has_sandbox() {
  return run_process({{private_path("ferry-confine"), "--check"}}).status == 0;
}

TEST(Sandbox, AServingWorkerHasNoPrivileges) {
  if (!kernel_has_sandbox()) GTEST_SKIP() << "this kernel lacks part of the sandbox";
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

/// Waits until the server has a confined worker that serves nobody, and gives its id.
pid_t await_spare(TestServer& server) {
  pid_t spare = 0;
  await([&] {
    for (const auto& task :
         fs::directory_iterator(fmt::format("/proc/{}/task", server.process().id()))) {
      std::ifstream children(task.path() / "children");
      while (children >> spare) {
        std::string status;
        std::getline(std::ifstream(fmt::format("/proc/{}/status", spare)), status, '\0');
        if (testing::Value(status, ContainsRegex("ferry-worker.*Threads:\t1\n.*Seccomp:\t2")) &&
            !testing::Value(status, HasSubstr("zombie"))) {
          return true;
        }
      }
    }
    return false;
  });
  return spare;
}

TEST(Sandbox, AWorkerIsConfinedBeforeItsDeviceComesAndServesOnlyThatOne) {
  if (!kernel_has_sandbox()) GTEST_SKIP() << "this kernel lacks part of the sandbox";
  Host host;
  const pid_t first = await_spare(host.server());
  // The server takes a moment to learn that the spare is ready.
  await([&] {
    host.connect(host.first());
    return ::kill(first, 0) != 0;
  });
  await([&] { return host.server().workers().empty(); });

  const pid_t second = await_spare(host.server());
  ::kill(second, SIGKILL);
  await([&] {
    return testing::Value(read_text(fmt::format("/proc/{}/status", second)), HasSubstr("zombie"));
  });
  expect_served(host.address(), host.first());
  EXPECT_NE(await_spare(host.server()), second);
}

TEST(Sandbox, AnalysingAModuleIsStoppedAtItsLimits) {
  const auto module = as_bytes(probe_module());
  EXPECT_THAT((sandbox::SandboxedAnalysis{60s, 1 << 30}.translate(module, {{peek}}).text),
              HasSubstr("ferry_unit"));

  std::string text = "(module (memory 1) (func (param i32) (result i32) local.get 0";
  for (int i = 0; i < 100'000; ++i) text += " i32.load";
  const std::vector<uint8_t> costly = assemble(text + "))");
  EXPECT_THAT(([&] { sandbox::SandboxedAnalysis{60s, 16 << 20}.translate(costly, {{0}}); }),
              ThrowsMessage<Error>(HasSubstr("given 16 MiB")));
  EXPECT_THAT(([&] { sandbox::SandboxedAnalysis{0s, 1 << 30}.translate(costly, {{0}}); }),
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
  if (!kernel_has_sandbox()) GTEST_SKIP() << "this kernel lacks part of the sandbox";
  const Host prepared;
  const auto compiler = scratch_file("cc", fmt::format(R"(#!/bin/sh
    [ "$1" = --version ] && echo pretend && exit
    cat {}/access/key.pem >&2)",
                                                       prepared.state().native()));
  fs::permissions(compiler, fs::perms::owner_all);
  EXPECT_THAT(prepared.manage({"--listen", "127.0.0.1:0", "--place", "cpu", "--cc", compiler}).err,
              HasSubstr("key.pem: Permission denied"));
}

}  // namespace
}  // namespace ferry::test
