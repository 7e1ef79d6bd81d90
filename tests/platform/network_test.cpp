// Sockets, and the addresses that --allow-net opens to them. Every peer is the test's own.
#include <arpa/inet.h>

#include <csignal>

#include "common/base/paths.hpp"
#include "tests/platform/platform.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/listener.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string port_of(const sockaddr_in& place) { return std::to_string(ntohs(place.sin_port)); }

/// A UDP socket on loopback.
struct DatagramPeer {
  explicit DatagramPeer(in_addr_t host = INADDR_LOOPBACK, in_port_t port = 0) {
    place = {AF_INET, port, {htonl(host)}, {}};
    socklen_t size = sizeof place;
    const int on = 1;
    ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&place), size), 0);
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&place), &size);
  }

  std::string receive(int flags = 0) {
    char text[16];
    socklen_t size = sizeof sender;
    const ssize_t received = ::recvfrom(socket.get(), text, sizeof text, flags,
                                        reinterpret_cast<sockaddr*>(&sender), &size);
    return {text, static_cast<size_t>(std::max<ssize_t>(received, 0))};
  }
  void send(std::string_view text, const sockaddr_in& to) const {
    ::sendto(socket.get(), text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(&to),
             sizeof to);
  }

  Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_in place;
  sockaddr_in sender = {};
};

bool has_ipv6_loopback() {
  const Descriptor probe(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_in6 place = {AF_INET6, 0, 0, in6addr_loopback, 0};
  return ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
}

/// The command that runs net_steps.c with the mock for its resolver.
Words steps_command(const Words& flags, const Words& steps) {
  static const std::filesystem::path module = platform_module("net_steps.c");
  Words command = {
      "env",        std::string("LD_PRELOAD=") + MOCK_NAMES, command_path("ferry"), "run", "--tier",
      "interpreter"};
  command.insert(command.end(), flags.begin(), flags.end());
  command.push_back(module);
  command.insert(command.end(), steps.begin(), steps.end());
  return command;
}

Finished take_steps(const Words& flags, const Words& steps) {
  return run_process({steps_command(flags, steps)});
}

TEST(Network, SocketsBehaveAsOnLinux) {
  const auto module = platform_module("sockets.c");
  EXPECT_EQ(native_output(platform_source("sockets.c"), {"127.0.0.1"}), "done\n");
  for (const std::string& tier : both_tiers) {
    const Ran ran = run_on_tier(tier, module, {"--allow-net", "127.0.0.1:*"}, {"127.0.0.1"});
    EXPECT_EQ(ran.out + ran.err, "done\n");
  }
  if (!has_ipv6_loopback()) return;
  const Ran ran = run_on_tier("interpreter", module, {"--allow-net", "[::1]:*"}, {"::1"});
  EXPECT_EQ(ran.out + ran.err, "done\n");
}

TEST(Network, ADatagramLeavesOnlyWithItsFlag) {
  DatagramPeer peer;
  const std::string port = port_of(peer.place);
  const auto module = platform_module("udp_publish.c");
  const Ran refused = run_on_tier("interpreter", module, {}, {port});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("--allow-net 127.0.0.1:" + port + " allows it"));
  EXPECT_THAT(peer.receive(MSG_DONTWAIT), IsEmpty());
  ASSERT_EQ(run_on_tier("interpreter", module, {"--allow-net", "127.0.0.1:" + port}, {port}).status,
            0);
  EXPECT_EQ(peer.receive(), "21.5");
}

TEST(Network, EverySpellingOfAnAddressIsJudgedAlike) {
  const Listener allowed, other;
  const std::string yes = port_of(allowed.place), no = port_of(other.place);
  Words steps;
  std::string expected;
  for (const std::string host : {"127.0.0.1 ", "0.0.0.0 ", "localhost ", "::ffff:127.0.0.1 "}) {
    const bool is_mapped = host.starts_with(':');
    if (is_mapped && !has_ipv6_loopback()) continue;
    steps.insert(steps.end(),
                 {is_mapped ? "tcp6" : "tcp", "connect " + host + no, "connect " + host + yes});
    expected += "ok\nconnect: Permission denied\nok\n";
  }
  const Finished ran = take_steps({"--allow-net", "127.0.0.1:" + yes}, steps);
  EXPECT_EQ(ran.out, expected);
  EXPECT_EQ(ran.err, fmt::format("ferry: The program may not reach 127.0.0.1:{0}: --allow-net "
                                 "127.0.0.1:{0} allows it.\n",
                                 no));
}

TEST(Network, OnlyAllowedNamesReachTheResolver) {
  const Listener broker;
  const std::string port = port_of(broker.place);
  const Finished ran =
      take_steps({"--allow-net", "broker.test:" + port, "--allow-net", "other.test:1",
                  "--allow-net", "unknown.test:1"},
                 {"find secret.broker.test 80", "tcp", "connect BROKER.test. " + port,
                  "find unknown.test", "find other.test", "name 127.0.0.3", "name 127.0.0.4"});
  EXPECT_EQ(ran.out,
            "find: Permission denied\nok\nok\nfind: Name does not resolve\n127.0.0.3\nother.test\n"
            "127.0.0.4\n");
  EXPECT_EQ(ran.err,
            "ferry: The program may not look up secret.broker.test:80: --allow-net "
            "secret.broker.test:80 allows it.\n"
            "resolver: broker.test\nresolver: unknown.test\nresolver: other.test\n");
}

TEST(Network, ANameAllowsWhatItResolvesTo) {
  const Listener broker, other;
  const std::string port = port_of(broker.place);
  EXPECT_EQ(take_steps({"--allow-net", "moving.test:" + port},
                       {"find moving.test", "tcp", "connect moving.test " + port, "tcp",
                        "connect moving.test " + port_of(other.place)})
                .out,
            "127.0.0.2\nok\nok\nok\nconnect: Permission denied\n");
  EXPECT_EQ(
      take_steps({"--allow-net", "broker.test:" + port}, {"tcp", "connect 127.0.0.1 " + port}).out,
      "ok\nok\n");
  EXPECT_EQ(
      take_steps({"--allow-net", "blocked.test:" + port}, {"tcp", "bind blocked.test " + port}).out,
      "ok\nbind: Permission denied\n");
}

TEST(Network, ListeningNeedsItsOwnAddress) {
  const Listener held(false);
  const std::string port = port_of(held.place);
  const Finished ran =
      take_steps({"--allow-net", "127.0.0.1:" + port},
                 {"tcp", "listen", "bind 0.0.0.0 " + port, "bind 127.0.0.1 0", "listen"});
  EXPECT_EQ(ran.out,
            "ok\nlisten: Permission denied\nbind: Permission denied\nok\n"
            "listen: Permission denied\n");
  for (const std::string& address : Words{"0.0.0.0:0", "0.0.0.0:" + port, "127.0.0.1:0"}) {
    EXPECT_THAT(ran.err, HasSubstr("--allow-net " + address + " allows it"));
  }
}

TEST(Network, AClientHearsOnlyThoseWhomItMayReach) {
  DatagramPeer server;
  const DatagramPeer stranger;
  const std::string send = "send 127.0.0.1 " + port_of(server.place);
  Talker client(steps_command({"--allow-net", "127.0.0.1:" + port_of(server.place)},
                              {"udp", send, "receive", send, "read", "check"}));
  for (const char* answer : {"first", "second"}) {
    EXPECT_EQ(server.receive(), "ping");
    stranger.send("noise", server.sender);
    server.send(answer, server.sender);
  }
  EXPECT_EQ(client.rest(), "ok\nok\nfirst\nok\nsecond\nnone\n");
}

TEST(Network, AServerAnswersOnlyThoseWhoHaveSpoken) {
  // This socket holds the port until the program shares it.
  std::optional<DatagramPeer> held(std::in_place);
  const sockaddr_in place = held->place;
  DatagramPeer client, silent;
  Talker server(steps_command({"--allow-net", "127.0.0.1:" + port_of(place)},
                              {"udp", "share", "bind 127.0.0.1 " + port_of(place), "receive",
                               "reply", "send 127.0.0.1 " + port_of(silent.place)}));
  for (int step = 0; step < 3; ++step) ASSERT_EQ(server.line(), "ok\n");
  held.reset();
  client.send("hello", place);
  EXPECT_EQ(server.rest(), "hello\nok\nsend: Permission denied\n");
  EXPECT_EQ(client.receive(MSG_DONTWAIT), "pong");
  EXPECT_THAT(silent.receive(MSG_DONTWAIT), IsEmpty());
}

TEST(Network, AGivenConnectionOpensNothingElse) {
  const Listener given, other;
  const Finished ran = take_steps({"--connect", "127.0.0.1:" + port_of(given.place)},
                                  {"given", "send", "disconnect",
                                   "connect 127.0.0.1 " + port_of(other.place), "listen", "flood"});
  EXPECT_THAT(ran.out, testing::StartsWith("ok\nok\nok\nconnect: Permission denied\n"
                                           "listen: Permission denied\nflood: "));
  EXPECT_EQ(ran.status, 0);
}

TEST(Network, OtherWaysOutAreClosed) {
  EXPECT_EQ(take_steps({"--allow-net", "127.0.0.1:*"},
                       {"raw", "local", "udp", "options", "join 239.255.0.1"})
                .out,
            "raw: Protocol not supported\nlocal: Address family not supported by protocol\nok\n"
            "options: Protocol not available\njoin: Permission denied\n");
}

TEST(Network, WritingToAClosedPeerRaisesSigpipe) {
  const Listener peer;
  const std::string port = port_of(peer.place);
  Talker writer(steps_command({"--allow-net", "127.0.0.1:" + port},
                              {"tcp", "connect 127.0.0.1 " + port, "read", "flood"}));
  for (int step = 0; step < 2; ++step) ASSERT_EQ(writer.line(), "ok\n");
  ASSERT_TRUE(eventually([&] { return static_cast<bool>(peer.accept()); }));
  EXPECT_THAT(writer.rest(), Not(HasSubstr("flood")));
  EXPECT_EQ(writer.process().wait(), 128 + SIGPIPE);
}

TEST(Network, TheTimeLimitEndsEveryWait) {
  const Words flags = {"--timeout",   "0.2",         "--allow-net",
                       "127.0.0.1:0", "--allow-net", "silent.test:1"};
  for (const Words& steps : {Words{"find silent.test"}, Words{"udp", "bind 127.0.0.1 0", "read"},
                             Words{"tcp", "bind 127.0.0.1 0", "listen", "accept"}}) {
    EXPECT_THAT(take_steps(flags, steps).err, HasSubstr("time limit reached")) << steps.back();
  }
}

TEST(Network, ABadAddressIsWrongUsage) {
  const Finished ran = take_steps({"--allow-net", "broker.test"}, {});
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("write HOST:PORT"));
}

}  // namespace
}  // namespace ferry::test
