// Real servers, NATS and devices. Each node's /status.json says where the calls ran.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/paths.hpp"
#include "tests/end_to_end/harness.hpp"
#include "tests/server/cluster/nats_server.hpp"
#include "tests/server/status/browser.hpp"
#include "tests/server/status/certificate.hpp"

namespace ferry::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

/// Makes three calls, each on the memory that the last one left, and waits after each for a file.
/// With an argument, its one call never ends.
const std::filesystem::path& stepper() {
  static const std::filesystem::path module = compile_text(R"(
    static uint32_t table[20000];
    uint32_t churn(uint32_t rounds, uint32_t step) {
      uint32_t sum = 1;
      for (uint32_t round = 0; round < rounds; round += step)
        for (int i = 0; i < 20000; i++) sum = sum * 31 + (table[i] += sum);
      return sum;
    }
    int main(int count, char** arguments) {
      for (char gate[] = "/gates/1"; gate[7] <= '3'; gate[7]++) {
        printf("%u\n", churn(300, count == 1));
        fflush(stdout);
        while (gate[7] < '3' && access(gate, F_OK) != 0) usleep(5000);
        unlink(gate);
      }
    })");
  return module;
}

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Device {
 public:
  explicit Device(const Words& flags, const Words& arguments = {})
      : talker_(Words{command_path("ferry"), "run", "--report", gates_ / "report.json", "--dir",
                      gates_.path().string() + "::/gates"} +
                flags + Words{stepper()} + arguments) {}

  /// Lets the next call begin.
  void release() { write_file(gates_ / std::to_string(++released_), ""); }
  /// Until that call waits for its server.
  bool is_calling() {
    return !std::filesystem::exists(gates_ / std::to_string(released_)) &&
           is_asleep(talker_.process().id());
  }
  void await_call() { output_ += talker_.line(); }

  std::string finish() {
    while (released_ < 2) release();
    output_ += talker_.rest();
    EXPECT_EQ(talker_.process().wait(), 0);
    return output_;
  }

  void expect_right_end(uint64_t offloaded_calls, uint64_t fallbacks) {
    static const std::string right = Device({"--offload", "never"}).finish();
    EXPECT_EQ(finish(), right);
    const Ran ran{{}, read_report(gates_ / "report.json")};
    EXPECT_EQ(ran.offloaded_calls(), offloaded_calls) << to_table(ran.report);
    EXPECT_EQ(ran.fallbacks(), fallbacks) << to_table(ran.report);
  }

 private:
  TemporaryFolder gates_;
  Talker talker_;
  std::string output_;
  int released_ = 0;
};

class Node {
 public:
  explicit Node(const Words& flags, const std::string& state = FERRY_TEST_STATE)
      : talker_(Words{command_path("ferry-serve"), "--listen", "127.0.0.1:0", "--http",
                      "127.0.0.1:0", "--state", state, "--place", "cpu", "--forecast", "off",
                      "--log", "warning"} +
                flags),
        address(last_word()),
        http(last_word()) {}

  Words dial() const {
    return {"--server", address, "--offload", "always", "--server-timeout", "60"};
  }
  std::string get(const std::string& path) const { return fetch("http://" + http + path).body; }
  json status(const char* path) const {
    return json::parse(get("/status.json")).at(json::json_pointer(path));
  }
  bool sees(size_t nodes) const {
    return eventually([&] { return status("/cluster/nodes").size() == nodes; });
  }
  Process& process() { return talker_.process(); }

 private:
  std::string last_word() {
    const std::string line = talker_.line();
    if (line.empty()) fail("the server did not start");
    const size_t start = line.rfind(' ') + 1;
    return line.substr(start, line.size() - start - 1);
  }

  Talker talker_;

 public:
  const std::string address;
  const std::string http;
};

/// The others go on believing in a dead node, so devices must cope with being sent there.
Words joining(const NatsServer& nats) {
  return {"--cluster", nats.url(), "--cores", "1", "--node-timeout", "600"};
}

/// Two nodes, and a device that has made its first call on one of them.
class RealCluster : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(first.sees(2) && second.sees(2));
    device.emplace(first.dial());
    device->await_call();
    if (second.status("/calls/done") == 1) std::swap(host, other);
    ASSERT_EQ(host->status("/calls/done"), 1);
  }

  NatsServer nats;
  Node first{joining(nats)};
  Node second{joining(nats)};
  Node* host = &first;
  Node* other = &second;
  std::optional<Device> device;
};

TEST_F(RealCluster, ACallWhoseNodeIsKilledRunsOnAnother) {
  // The call cannot get its turn from a stopped gateway.
  host->process().signal(SIGSTOP);
  device->release();
  ASSERT_TRUE(eventually([&] { return device->is_calling(); }));
  host->process().signal(SIGKILL);
  device->expect_right_end(3, 0);
  EXPECT_GE(other->status("/calls/done"), 1);
}

TEST_F(RealCluster, WithEveryNodeGoneCallsRunOnTheDevice) {
  for (Node* node : {host, other}) {
    node->process().signal(SIGKILL);
    node->process().wait();
  }
  device->expect_right_end(1, 2);
}

TEST_F(RealCluster, ADrainedNodeLosesNoCall) {
  host->process().signal(SIGTERM);
  EXPECT_EQ(host->process().wait(), 0);
  device->expect_right_end(3, 0);
  EXPECT_EQ(other->status("/calls/done"), 2);
}

TEST_F(RealCluster, LosingNatsLosesNoCall) {
  nats.kill();
  EXPECT_TRUE(
      eventually([&] { return !host->status("/cluster/problem").get<std::string>().empty(); }));
  device->expect_right_end(3, 0);
  EXPECT_THAT(host->get("/metrics"), HasSubstr("\nferry_cluster_up 0\n"));
}

TEST_F(RealCluster, ThePageAndTheMetricsShowWhatHappened) {
  const std::string metrics = host->get("/metrics");
  EXPECT_EQ(promtool_complaints(metrics), "");
  EXPECT_THAT(metrics, HasSubstr("\nferry_calls_total{outcome=\"done\"} 1\n"));
  EXPECT_THAT(metrics, HasSubstr("\nferry_cluster_nodes 2\n"));
  EXPECT_EQ(host->get("/healthz"), "ok\n");
  const std::string text = text_of(render("http://" + host->http, 2));
  EXPECT_THAT(text, HasSubstr("|Devices|1|0 in a call|Calls|1|"));
  EXPECT_THAT(text, HasSubstr("|" + other->address + "|serving|1|"));
  device->expect_right_end(3, 0);
}

TEST(RealNodes, ACallAndANewDeviceLeaveABusyNodeForOneThatJoins) {
  const NatsServer nats;
  const Node busy(joining(nats));
  Device early(busy.dial());
  early.await_call();
  const Device endless(busy.dial(), {"for ever"});
  ASSERT_TRUE(eventually([&] { return busy.status("/cluster/nodes/0/backlog_seconds") > 1.0; }));
  const Node idle(joining(nats));
  ASSERT_TRUE(busy.sees(2) && idle.sees(2));

  early.expect_right_end(3, 0);
  EXPECT_EQ(busy.status("/cluster/calls_moved"), 1);
  Device(busy.dial()).expect_right_end(3, 0);
  EXPECT_EQ(busy.status("/cluster/devices_redirected"), 1);
  EXPECT_EQ(idle.status("/calls/done"), 5);
}

TEST(RealNodes, ADeviceFollowsOnlyToNodesThatItTrusts) {
  const NatsServer nats;
  const std::string state = scratch_path("state");
  const auto [certificate, key] = make_certificate();
  const auto [other_certificate, other_key] = make_certificate();
  const Words ours{"--cert", certificate, "--key", key};
  const std::string added = output_of(Words{command_path("ferry-serve"), "--state", state} + ours +
                                      Words{"add-token", "one", "--for", "both"});
  std::smatch found;
  ASSERT_TRUE(std::regex_search(added, found, std::regex(R"(FERRY_TOKEN=(\S+))")));
  const std::string token = found[1];

  // Round robin is certain to send a device to each.
  const Node entry(joining(nats) + ours + Words{"--balance", "round-robin"}, state);
  const Node sibling(joining(nats) + ours, state);
  const Node stranger(joining(nats) + Words{"--cert", other_certificate, "--key", other_key},
                      state);
  const auto status = [&](const Node& node, const std::string& ca) {
    return json::parse(
        fetch("https://" + node.http + "/status.json", {"--cacert", ca, "--oauth2-bearer", token})
            .body);
  };
  ASSERT_TRUE(
      eventually([&] { return status(entry, certificate)["cluster"]["nodes"].size() == 3; }));
  EXPECT_EQ(fetch("https://" + entry.http + "/metrics", {"--cacert", certificate}).status, 401);
  for (int i = 0; i < 3; ++i) {
    Device(entry.dial() + Words{"--token", token, "--ca", certificate}).expect_right_end(3, 0);
  }
  EXPECT_EQ(status(entry, certificate)["cluster"]["devices_redirected"], 2);
  EXPECT_GE(status(sibling, certificate)["devices"]["admitted"], 1);
  EXPECT_EQ(status(stranger, other_certificate)["devices"]["admitted"], 0);
}

}  // namespace
}  // namespace ferry::test
