// Each side of today's Ferry meets a recording of the other's first release, which speaks another
// version of the protocol.
#include <gmock/gmock.h>

#include <cstring>
#include <future>

#include "common/base/sha256.hpp"
#include "server/cluster/messages.hpp"
#include "tests/end_to_end/raw_device.hpp"
#include "tests/formats/samples.hpp"
#include "tests/support/eventually.hpp"
#include "tests/support/listener.hpp"

namespace ferry::test {
namespace {

/// A recorded stream's messages, each with its length before it.
std::vector<std::string> frames_of(const char* name) {
  const std::string stream = read_text(sample(name));
  std::vector<std::string> frames;
  for (size_t at = 0; at < stream.size(); at += frames.back().size()) {
    uint32_t size = 0;
    std::memcpy(&size, &stream[at], sizeof size);
    frames.push_back(stream.substr(at, Channel::header_bytes + size));
  }
  return frames;
}

template <typename Message>
Message parsed(const std::string& frame) {
  Message message;
  if (!message.ParseFromString(frame.substr(Channel::header_bytes))) fail("it does not parse");
  return message;
}

class Wire1 : public testing::Test {
 protected:
  /// Gives each message the answer that the recorded one of its kind had, until the device leaves.
  void play_server(const Listener& listener) const try {
    Descriptor socket;
    if (!eventually([&] { return !!(socket = listener.accept()); })) fail("no device came");
    Channel device(std::move(socket));
    for (wire::ToServer message; device.receive(message, Clock::now() + std::chrono::minutes(1));) {
      for (size_t i = 0; i < said_.size() && !message.module_part().more(); ++i) {
        if (parsed<wire::ToServer>(said_[i]).kind_case() == message.kind_case()) {
          device.send_bytes(answered_.at(i));
        }
      }
    }
  } catch (const Disconnected&) {
    // Its program has ended.
  }

  const std::vector<std::string> said_ = frames_of("from_device.bin");
  const std::vector<std::string> answered_ = frames_of("from_server.bin");
  const TemporaryFolder state_;
  const Words server_flags_{"--place", "cpu", "--forecast", "off", "--state", state_.path()};
};

TEST_F(Wire1, TodaysServerTellsTheFirstDeviceToUpgrade) {
  const TestServer server(server_flags_);
  RawDevice device(server.address());
  device.tell_bytes(said_.at(0));
  EXPECT_THAT(device.answer().refusal(), testing::HasSubstr("upgrade the device"));
}

TEST_F(Wire1, TodaysDeviceRunsItsCallsItselfBesideTheFirstServer) {
  const Listener listener;
  auto server = std::async(std::launch::async, [&] { play_server(listener); });
  const Ran ran = run_always(listener.address(), sample("program.wasm"), {}, {"--only", "stir"});
  server.get();
  EXPECT_EQ(ran.out, sample_output);
  EXPECT_EQ(ran["stir"].offloaded_calls, 0);
  EXPECT_EQ(ran.fallbacks(), 1);
  EXPECT_THAT(ran.err, testing::HasSubstr("upgrade the server"));
}

TEST_F(Wire1, ALaterDeviceIsToldThatTheServerIsBehind) {
  const TestServer server(server_flags_);
  EXPECT_THAT(RawDevice(server.address()).hello(sha256("x"), wire::version + 1).refusal(),
              testing::HasSubstr("upgrade the server"));
}

TEST(Version1, AClusterNodesMessages) {
  const auto report =
      std::get<cluster::NodeReport>(cluster::decode(read_text(sample("node.json"))).value());
  EXPECT_EQ(report.address, "node1.example:7433");
  EXPECT_EQ(report.load.capacity(), 4);
  EXPECT_EQ(report.load.backlog, 12.5);
  EXPECT_THAT(report.load.code, testing::ElementsAre(7, 9));
  const auto job = cluster::decode(R"({"kind":"job","seconds":0.25,"version":1,"work":2.0})");
  EXPECT_EQ(std::get<cluster::Announcement>(job.value()).work, 2);
}

}  // namespace
}  // namespace ferry::test
