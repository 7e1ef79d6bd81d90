// A token that passes a quota is stopped, and the others go on.
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "tests/hosting/host.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

constexpr uint32_t mebibyte = 16;  // in pages

TEST(Quota, MemoryIsSharedByATokensProgramsAndComesBack) {
  Host host;
  const Credentials small = host.add_token("small", {"--memory", "6M"});
  expect_refused(host.address(), small, "memory quota of 6 MiB");

  auto one = host.connect(small, {grow});
  const auto two = host.connect(small, {grow});
  EXPECT_EQ(one->ask(raw_call(grow, {4 * mebibyte})).result().results().at(0), 1);
  const wire::Result refused = two->ask(raw_call(grow, {4 * mebibyte})).result();
  EXPECT_EQ(refused.status(), wire::Result::ABANDONED);
  EXPECT_THAT(refused.reason(), HasSubstr("memory quota"));
  expect_served(host.address(), host.first());

  one.reset();
  await([&] {
    return two->ask(raw_call(grow, {4 * mebibyte})).result().status() == wire::Result::DONE;
  });
  wire::ToServer claim = raw_call(grow, {0});
  claim.mutable_call()->set_memory_pages(7 * mebibyte);
  EXPECT_THAT(two->ask(claim).refusal(), HasSubstr("memory quota"));
}

TEST(Quota, AnEndlessLoopEndsAtItsTimeLimit) {
  Host host;
  const auto device =
      host.connect(host.add_token("brief", {"--call-seconds", "1"}), {spin, add_one});
  device->tell(raw_call(spin, {}));
  expect_served(host.address(), host.first());
  const wire::Result result = device->answer().result();
  EXPECT_EQ(result.status(), wire::Result::ABANDONED);
  EXPECT_THAT(result.reason(), HasSubstr("time limit of 1 s"));
  EXPECT_EQ(device->ask(raw_call(add_one, {1})).result().results().at(0), 2);
}

TEST(Quota, AnEndlessLoopEndsWhenItsDeviceLeaves) {
  Host host;
  auto device = host.connect(host.first(), {spin});
  begin_stalled_call(*device, spin, {});
  send_page_zero(*device);
  EXPECT_EQ(host.server().workers().size(), 1);
  device.reset();
  await([&] { return host.server().workers().empty(); });
}

TEST(Quota, ADeviceThatWithholdsItsBytesIsDroppedAtTheTimeLimit) {
  Host host({"--quota-call-seconds", "1"});
  const auto in_call = host.connect(host.first(), {add_one});
  const auto in_message = host.connect(host.first());
  begin_stalled_call(*in_call, add_one, {1});
  in_message->tell_bytes({"\x40\0\0\0x", 5});
  EXPECT_THAT(in_call->answer().refusal(), HasSubstr("time limit of 1 s"));
  EXPECT_THAT(in_message->answer().refusal(), HasSubstr("time limit of 1 s"));
}

TEST(Quota, ATokenPastItsCallsIsBusyAndItsDeviceRunsLocally) {
  Host host;
  const Credentials single = host.add_token("single", {"--calls", "1"});
  const auto holder = host.connect(single, {add_one});
  begin_stalled_call(*holder, add_one, {1});
  expect_refused(host.address(), single, "busy");
  expect_served(host.address(), host.first());
  send_page_zero(*holder);
  EXPECT_EQ(holder->answer().result().results().at(0), 2);
  expect_served(host.address(), single);
}

TEST(Quota, AFullServerIsBusyUntilACallEndsEvenByACrash) {
  Host host({"--max-calls", "1"});
  const auto holder = host.connect(host.add_token("other"), {add_one});
  const pid_t worker = host.server().workers().at(0);
  const auto device = host.connect(host.first(), {add_one});
  begin_stalled_call(*holder, add_one, {1});
  EXPECT_EQ(device->ask(raw_call(add_one, {1})).result().status(), wire::Result::BUSY);
  ::kill(worker, SIGKILL);
  await(
      [&] { return device->ask(raw_call(add_one, {1})).result().status() == wire::Result::DONE; });
}

TEST(Quota, ProgramsAreCountedByToken) {
  Host host;
  const Credentials single = host.add_token("single", {"--programs", "1"});
  const auto holder = host.connect(single);
  expect_refused(host.address(), single, "busy with 1 programs");
  expect_served(host.address(), host.first());
}

}  // namespace
}  // namespace ferry::test
