// Children that are shell scripts, under a time that the test gives.
#include "common/base/supervisor.hpp"

#include <gmock/gmock.h>

#include <csignal>

#include "common/protocol/wire.pb.h"

namespace ferry {
namespace {

using namespace std::chrono_literals;

class Supervised : public testing::Test {
 protected:
  static Supervisor shell(const char* script) {
    return Supervisor({.command = {.arguments = {"sh", "-c", script}},
                       .start_patience = 10min,
                       .first_pause = 1s,
                       .longest_pause = 3s});
  }

  Supervisor::Ending await_end(Supervisor& child) {
    EXPECT_FALSE(child.receive(message, Channel::forever));
    return child.tend(now).value();
  }

  Time now = Clock::now();
  wire::ToDevice message;
};

TEST_F(Supervised, AChildAnswersUntilItIsStopped) {
  Supervisor child = shell("exec cat <&3 >&3");
  EXPECT_FALSE(child.send(message));
  EXPECT_FALSE(child.tend(now));
  EXPECT_TRUE(child.expects_message());
  message.set_refusal("echo");
  ASSERT_TRUE(child.send(message));
  message.Clear();
  ASSERT_TRUE(child.receive(message, Channel::forever));
  EXPECT_EQ(message.refusal(), "echo");
  EXPECT_FALSE(child.tend(now + 24h)) << "a child that owes no message may be silent";

  const pid_t id = child.id();
  ASSERT_GT(id, 0);
  child.stop();
  EXPECT_EQ(::kill(id, 0), -1);
  child.tend(now + 48h);
  EXPECT_EQ(child.id(), 0);
}

TEST_F(Supervised, ThePauseDoublesUntilAChildLasts) {
  Supervisor child = shell("exit 7");
  for (const auto& [life, pause] : {std::pair{0s, 1s}, {0s, 2s}, {0s, 3s}, {0s, 3s}, {61s, 1s}}) {
    child.tend(now);
    ASSERT_NE(child.id(), 0);
    now += life;
    const Supervisor::Ending ending = await_end(child);
    EXPECT_EQ(ending.status, 7);
    EXPECT_FALSE(ending.hung);
    EXPECT_EQ(child.pause(), pause);
    now += pause;
    child.tend(now - 1ms);
    EXPECT_EQ(child.id(), 0);
  }
}

TEST_F(Supervised, AChildThatStopsInTheMiddleOfAMessageHasHung) {
  Supervisor child = shell(R"(printf '\0\0\0\0\7\0' >&3; exec sleep 600)");
  child.tend(now);
  ASSERT_TRUE(child.receive(message, Channel::forever));
  child.expect_message(now);
  const Supervisor::Ending ending = await_end(child);
  EXPECT_TRUE(ending.hung);
  EXPECT_EQ(ending.status, 128 + SIGKILL);
}

TEST_F(Supervised, AChildThatSendsJunkIsKilled) {
  Supervisor child = shell("printf junk >&3; exec sleep 600");
  child.tend(now);
  const Supervisor::Ending ending = await_end(child);
  EXPECT_FALSE(ending.hung);
  EXPECT_EQ(ending.status, 128 + SIGKILL);
}

TEST_F(Supervised, AProgramThatCannotStartIsTriedAgain) {
  Supervisor child({{.arguments = {"/nonexistent"}}, 1s, 1s, 1s});
  EXPECT_THAT(child.tend(now).value().start_error, testing::HasSubstr("/nonexistent"));
  EXPECT_FALSE(child.tend(now));
  EXPECT_TRUE(child.tend(now + 1s));
}

}  // namespace
}  // namespace ferry
