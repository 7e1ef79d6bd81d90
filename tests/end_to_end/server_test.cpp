// The server trusts nothing that a device sends, and says why it refuses.
#include <gmock/gmock.h>

#include "common/base/sha256.hpp"
#include "tests/end_to_end/harness.hpp"
#include "tests/end_to_end/raw_device.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

const std::string& adder() {
  static const std::string bytes(as_text(assemble(R"((module
    (import "env" "log" (func $log))
    (memory 1 2)
    (func $add (param i32) (result i32) (i32.add (local.get 0) (i32.load (i32.const 5000))))))")));
  return bytes;
}

wire::ToServer add_call() { return raw_call(1, {40}); }

TEST(Server, RefusesABadGreeting) {
  TestServer server;
  EXPECT_THAT(RawDevice(server.address()).hello(sha256("x"), 0).refusal(), HasSubstr("version 0"));
  EXPECT_THAT(RawDevice(server.address()).hello("../escape").refusal(), HasSubstr("not a SHA-256"));
  EXPECT_THAT(RawDevice(server.address()).ask(add_call()).refusal(), HasSubstr("not a hello"));
  EXPECT_THAT(RawDevice(server.address()).greet(adder(), sha256("x")).refusal(),
              HasSubstr("digest"));
  EXPECT_THAT(RawDevice(server.address()).greet("junk", sha256("junk")).refusal(),
              HasSubstr("at byte 0"));

  RawDevice browser(server.address());
  browser.tell_bytes("GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(browser.answer().refusal(), HasSubstr("does not speak Ferry's protocol"));
  EXPECT_TRUE(RawDevice(server.address()).greet(adder()).has_welcome());
}

TEST(Server, RefusesABadCall) {
  const std::vector<std::pair<std::string, std::function<void(wire::Call&)>>> faults = {
      {"before it was ready", [](wire::Call& call) { call.set_function(77); }},
      {"do not make values", [](wire::Call& call) { call.clear_arguments(); }},
      {"do not make values", [](wire::Call& call) { call.add_globals(1); }},
      {"cannot go from", [](wire::Call& call) { call.set_memory_pages(0); }},
      {"cannot go from", [](wire::Call& call) { call.set_memory_pages(1 << 28); }},
      {"dead stack", [](wire::Call& call) { call.set_dead_to(70000); }},
      {"cut short", [](wire::Call& call) { call.add_stale(1); }},
      {"does not fit",
       [](wire::Call& call) {
         for (const uint32_t number : {UINT32_MAX, 2U}) call.add_stale(number);
       }},
      {"does not fit",
       [](wire::Call& call) {
         call.mutable_pages()->mutable_patch()->set_data("\x80\x80\x04\x03");
       }},
  };
  TestServer server;
  for (const auto& [cause, spoil] : faults) {
    RawDevice device(server.address());
    ASSERT_TRUE(device.greet(adder()).has_welcome());
    ASSERT_EQ(device.prepare(1).ready().error(), "");
    wire::ToServer message = add_call();
    spoil(*message.mutable_call());
    EXPECT_THAT(device.ask(message).refusal(), HasSubstr(cause));
  }
}

TEST(Server, FetchesAStalePageAndGivesUpWhenCancelled) {
  TestServer server;
  RawDevice device(server.address());
  ASSERT_TRUE(device.greet(adder()).has_welcome());
  EXPECT_THAT(device.prepare(0).ready().error(), HasSubstr("not one that a server can run"));
  ASSERT_EQ(device.prepare(1).ready().error(), "");
  wire::ToServer call = add_call();
  for (const uint32_t number : {1, 1}) call.mutable_call()->add_stale(number);

  EXPECT_EQ(device.ask(call).fetch().first(), 1);
  wire::ToServer cancel;
  cancel.mutable_cancel();
  EXPECT_EQ(device.ask(cancel).result().status(), wire::Result::ABANDONED);

  EXPECT_EQ(device.ask(add_call()).fetch().first(), 1);
  wire::ToServer pages;
  for (const uint32_t number : {1, 1}) pages.mutable_pages()->add_fresh(number);
  pages.mutable_pages()->mutable_patch()->set_data("\x88\x27\x02\x02");
  EXPECT_THAT(device.ask(pages).result().results(), testing::ElementsAre(42));
}

TEST(Server, KeepsModulesAcrossARestartAndAsksAgainForADamagedOne) {
  const TemporaryFolder state;
  const Words flags{"--place", "cpu", "--state", state.path()};
  const std::string digest = sha256(adder());
  const auto knows_module = [&] {
    const TestServer server(flags);
    const bool known = RawDevice(server.address()).hello(digest).has_welcome();
    EXPECT_TRUE(RawDevice(server.address()).greet(adder(), digest).has_welcome());
    return known;
  };
  EXPECT_FALSE(knows_module());
  EXPECT_TRUE(knows_module());
  write_file(state / "modules" / (digest + ".wasm"), "damaged");
  EXPECT_FALSE(knows_module());
  EXPECT_TRUE(knows_module());
}

TEST(Server, IsBusyPastMaxDevices) {
  TestServer server({"--place", "cpu", "--max-devices", "1"});
  RawDevice first(server.address());
  ASSERT_TRUE(first.greet(adder()).has_welcome());
  EXPECT_THAT(RawDevice(server.address()).greet(adder()).refusal(), HasSubstr("busy"));
}

TEST(Server, SaysWhyItCannotStart) {
  const TemporaryFolder state;
  const auto error = [&](Words flags, int status) {
    flags.insert(flags.begin(), {"serve", "--place", "cpu", "--state", state.path()});
    const Finished finished = run_ferry(flags);
    EXPECT_EQ(finished.status, status);
    return finished.err;
  };
  const TestServer rival;
  EXPECT_THAT(error({"--listen", rival.address()}, 1), HasSubstr("Address already in use"));
  EXPECT_THAT(error({"--listen", "0.0.0.0:0"}, 1), HasSubstr("--insecure"));
  EXPECT_THAT(error({"--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"}, 1),
              HasSubstr("--insecure"));
  EXPECT_THAT(error({"--listen", "7433"}, 2), HasSubstr("HOST:PORT"));
  EXPECT_THAT(error({"--listen", "127.0.0.1:0", "--cc", "no-such-cc"}, 1), HasSubstr("no-such-cc"));
}

}  // namespace
}  // namespace ferry::test
