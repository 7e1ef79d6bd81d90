// Nodes that talk through a real NATS. Their calls are made up, and run for as long as a test says.
#include "server/cluster/service.hpp"

#include <gmock/gmock.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <cmath>
#include <future>

#include "server/cluster/admission_client.hpp"
#include "server/cluster/messages.hpp"
#include "server/cluster/nats_bus.hpp"
#include "tests/server/cluster/nats_server.hpp"
#include "tests/server/status/certificate.hpp"
#include "tests/support/listener.hpp"

namespace ferry::cluster {
namespace {

using test::eventually;
using test::NatsServer;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// With one core, and so patient that a busy test machine changes nothing.
ClusterOptions patient(const std::string& url) {
  ClusterOptions options;
  options.urls = url;
  options.cores = 1;
  options.silence_seconds = options.balancing.hold_seconds = 600;
  return options;
}

/// Nobody dials these addresses.
class Node : public ClusterService {
 public:
  Node(const ClusterOptions& options, uint16_t port, CpuForecast forecast = {})
      : ClusterService(options, {"127.0.0.1", port}, [forecast] { return forecast; }) {}

  bool sees(size_t count) const {
    return eventually([&] { return nodes().size() == count; });
  }
  bool has_waiting(unsigned calls) const {
    return eventually([&] { return figures().nodes[0].waiting == calls; });
  }
  bool reports(const std::string& problem) const {
    return eventually([&] { return figures().problem.find(problem) != std::string::npos; });
  }
};

/// A worker, whose call begins with it.
class Call {
 public:
  /// A call that has moved before is not sent on as it arrives.
  explicit Call(Node& node, uint32_t moves = 1) : admission_(node.connect("module")) {
    call_.mutable_travel()->set_operations(1e12);
    call_.mutable_travel()->set_moves(moves);
    result.set_status(wire::Result::ABANDONED);
    answer_ = std::async(std::launch::async, [this] {
      const Time end = Clock::now() + std::chrono::minutes(1);
      const auto over = [&] { return cancelled_ || Clock::now() > end; };
      const std::string node_there = admission_.enter(call_, result, over);
      return over() ? "cancelled" : node_there.empty() ? "here" : node_there;
    });
  }
  ~Call() { cancel(); }

  std::string where() { return answer_.get(); }
  void cancel() { cancelled_ = true; }
  void end() { admission_.leave(result); }

  wire::Result result;

 private:
  AdmissionClient admission_;
  wire::Call call_;
  std::atomic<bool> cancelled_ = false;
  std::future<std::string> answer_;
};

TEST(Twins, TwoNodesWithOneAddressAreWarnedOf) {
  const auto log = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
  spdlog::default_logger()->sinks().push_back(log);
  const NatsServer nats;
  const Node first(patient(nats.url()), 1);
  const Node twin(patient(nats.url()), 1);
  EXPECT_TRUE(eventually([&] {
    return testing::Value(log->last_formatted(),
                          testing::Contains(HasSubstr("also advertises 127.0.0.1:1")));
  }));
}

class TwoNodes : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(first.sees(2) && second.sees(2)); }

  NatsServer nats;
  Node first{patient(nats.url()), 1};
  Node second{patient(nats.url()), 2};
};

TEST_F(TwoNodes, AWaitingCallMovesToTheNodeThatFallsIdle) {
  Call here(first);
  Call there(second);
  ASSERT_EQ(here.where() + there.where(), "herehere");
  EXPECT_THAT(here.result.nodes(), ElementsAre("127.0.0.1:1", "127.0.0.1:2"));
  Call waiting(first);
  ASSERT_TRUE(first.has_waiting(1));
  there.end();
  EXPECT_EQ(waiting.where(), "127.0.0.1:2");
  EXPECT_EQ(first.figures().calls_moved, 1);
}

TEST_F(TwoNodes, ABusyNodeSendsNewDevicesAndCallsOn) {
  Call running(first);
  ASSERT_EQ(running.where(), "here");
  EXPECT_EQ(first.place_device(true), std::nullopt);
  EXPECT_EQ(first.place_device(false), "127.0.0.1:2");
  EXPECT_EQ(Call(first, 0).where(), "127.0.0.1:2");
}

TEST_F(TwoNodes, ACancelledCallAndADeadWorkerGiveUpTheirPlaces) {
  auto dying = std::make_unique<Call>(first);
  ASSERT_EQ(dying->where(), "here");
  Call cancelled(first, Balancer::max_moves);
  ASSERT_TRUE(first.has_waiting(1));
  Call last(first, Balancer::max_moves);
  ASSERT_TRUE(first.has_waiting(2));
  cancelled.cancel();
  ASSERT_EQ(cancelled.where(), "cancelled");
  cancelled.end();
  ASSERT_TRUE(first.has_waiting(1));
  dying.reset();
  EXPECT_EQ(last.where(), "here");
}

TEST_F(TwoNodes, AWorkerThatSendsGarbageIsDropped) {
  const Descriptor socket = first.connect("module");
  ASSERT_EQ(::write(socket.get(), "junk", 4), 4);
  char byte = 0;
  EXPECT_EQ(::read(socket.get(), &byte, 1), 0);
  EXPECT_EQ(Call(first).where(), "here");
}

TEST_F(TwoNodes, ADrainingNodeHandsOverAndIsLeftAlone) {
  Call running(first);
  ASSERT_EQ(running.where(), "here");
  Call waiting(first, Balancer::max_moves);
  ASSERT_TRUE(first.has_waiting(1));
  first.drain();
  EXPECT_EQ(waiting.where(), "127.0.0.1:2");
  EXPECT_TRUE(eventually([&] { return second.figures().nodes[1].draining; }));
}

TEST(Cluster, NodesCarryOnWithoutNatsAndFindEachOtherAgain) {
  NatsServer nats;
  nats.kill();
  ClusterOptions options = patient(nats.url());
  options.silence_seconds = 1;
  Node first(options, 1);
  const Node second(options, 2, {.cores = 1, .load = 3});
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(first.reports("cannot connect") && first.sees(1));
    {
      Call one(first, 0);
      Call two(first, 0);
      EXPECT_EQ(one.where() + two.where(), "herehere");
    }
    nats.start();
    EXPECT_TRUE(eventually([&] {
      const status::Cluster cluster = first.figures();
      return cluster.problem.empty() && cluster.nodes.back().forecast == 3;
    }));
    nats.kill();
  }
}

TEST(Cluster, SaysWhenNatsLacksJetStream) {
  const NatsServer nats{std::vector<std::string>()};
  EXPECT_TRUE(Node(patient(nats.url()), 1).reports("-js"));
}

TEST(Cluster, UsesTlsAndAPasswordThatItNeverShows) {
  const auto [certificate, key] = test::make_certificate();
  const NatsServer nats({"-js", "--tls", "--tlscert", certificate, "--tlskey", key, "--user",
                         "ferry", "--pass", "sesame"});
  ClusterOptions options = patient("tls://ferry:sesame@" + nats.address());
  const Node distrustful(options, 1);
  options.ca_file = certificate;
  const Node first(options, 2);
  const Node second(options, 3);
  options.urls = "tls://ferry:barley@" + nats.address();
  const Node stranger(options, 4);
  EXPECT_TRUE(first.sees(2));
  EXPECT_TRUE(distrustful.reports("SSL"));
  EXPECT_TRUE(stranger.reports("Authentication"));
  EXPECT_THAT(stranger.figures().problem, testing::Not(HasSubstr("barley")));
}

TEST(Cluster, DecodesItsCredentials) {
  const NatsServer by_password({"-js", "--user", "a:b@c", "--pass", R"(d,/"\%e)"});
  const NatsServer by_token({"-js", "--auth", "f:g"});
  const std::string url = "nats://a%3Ab%40c:d%2C%2f%22%5C%25e@" + by_password.address();
  for (const std::string& urls : {url, "nats://f%3Ag@" + by_token.address()}) {
    const Node node(patient(urls), 1);
    EXPECT_TRUE(eventually([&] { return node.figures().problem.empty(); })) << urls;
  }
}

TEST(Cluster, TrustsAnIntermediateCa) {
  const auto root = test::make_certificate();
  const auto issuer = test::make_certificate("issuer", root);
  const auto [certificate, key] = test::make_certificate("nats", issuer);
  const NatsServer nats({"-js", "--tls", "--tlscert", certificate, "--tlskey", key});
  ClusterOptions options = patient("tls://" + nats.address());
  options.ca_file = issuer.first;
  const Node trustful(options, 1);
  options.ca_file = test::make_certificate("sibling", root).first;
  const Node distrustful(options, 2);
  EXPECT_TRUE(eventually([&] { return trustful.figures().problem.empty(); }));
  EXPECT_TRUE(distrustful.reports("issuer certificate"));
}

TEST(Cluster, GivesUpOnAStalledHandshakeAndTriesAgain) {
  const test::Listener frozen;
  const Node node(patient("tls://" + frozen.address()), 1);
  Descriptor held;
  ASSERT_TRUE(eventually([&] { return static_cast<bool>(held = frozen.accept()); }));
  constexpr std::string_view info = "INFO {\"tls_required\":true}\r\n";
  ASSERT_EQ(::write(held.get(), info.data(), info.size()), info.size());
  EXPECT_TRUE(node.reports("handshake stalled"));
  EXPECT_TRUE(eventually([&] { return static_cast<bool>(frozen.accept()); }));
}

TEST(Cluster, RefusesSettingsThatCannotWork) {
  EXPECT_THAT(NatsServers::parse("nats://localhost:1/, nats://a:b@c@[::1]:2", false).list,
              ElementsAre(NatsUrl{"nats://localhost:1", "a", "b@c"},
                          NatsUrl{"nats://[::1]:2", "a", "b@c"}));
  EXPECT_THAT(NatsServers::parse("tls://a%3Ab:%2c%:%4g%4@h,tls://t%2525@i", false).list,
              ElementsAre(NatsUrl{"tls://h", "a:b", ",%:%4g%4"}, NatsUrl{"tls://i", "t%25", ""}));
  EXPECT_EQ(NatsServers::parse("tls://me:secret@nats.invalid", false).shown, "nats.invalid");
  EXPECT_FALSE(NatsServers::parse("nats://nats.invalid", true).tls);
  for (const char* url : {"nats://nats.invalid", "nats://127.0.0.1.invalid",
                          "nats://localhost,nats://127.0.0.1@nats.invalid"}) {
    EXPECT_THAT([&] { NatsServers::parse(url, false); }, ThrowsMessage<Error>(HasSubstr("tls://")));
  }
  for (const char* url :
       {"", "localhost:4222", "http://localhost", "nats://", "nats://localhost,"}) {
    EXPECT_THAT([&] { NatsServers::parse(url, true); }, ThrowsMessage<Error>(HasSubstr("URLs")));
  }
  const NatsServer nats;
  EXPECT_THAT([&] { ClusterService(patient(nats.url()), {"0.0.0.0", 7433}, {}); },
              ThrowsMessage<Error>(HasSubstr("--advertise")));
  ClusterOptions options = patient(nats.url());
  options.silence_seconds = std::nan("");
  EXPECT_THAT([&] { Node(options, 1); }, ThrowsMessage<Error>(HasSubstr("--node-timeout")));
}

TEST(ClusterMessages, OnlySaneOnesOfThisVersionAreRead) {
  const std::string good = encode(NodeReport{"[::1]:7", 0.5, {.cores = 4, .wait = 2, .code = {9}}});
  EXPECT_EQ(encode(decode(good).value()), good);
  for (const auto& [from, to] : {std::pair{"\"version\":1", "\"version\":2"},
                                 {"\"cores\":4", "\"cores\":0"},
                                 {"\"speed\":1.0", "\"speed\":0"},
                                 {"\"wait\":2.0", "\"wait\":-2"},
                                 {"\"wait\":2.0", "\"wait\":1e999"},
                                 {"[9]", "\"9\""},
                                 {"[::1]:7", "a\\nb:7"},
                                 {"[::1]:7", "nowhere"},
                                 {"}", ""}}) {
    std::string bad = good;
    EXPECT_FALSE(decode(bad.replace(bad.find(from), std::string_view(from).size(), to))) << bad;
  }
  EXPECT_FALSE(decode(std::string(max_message_bytes, '[')));
  EXPECT_FALSE(decode(""));
}

}  // namespace
}  // namespace ferry::cluster
