// Bad bytes and bad modules are refused or contained, while another program is served.
#include <gmock/gmock.h>

#include <random>

#include "common/base/sha256.hpp"
#include "tests/hosting/host.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

/// Each test ends by checking a device that was connected all along, and a new one.
class Hostile : public testing::Test {
 protected:
  void start(const Words& flags = {}) {
    host_.emplace(flags);
    hostile_ = host_->add_token("hostile");
    bystander_ = host_->connect(host_->first(), {poke, peek});
    tell_secret();
  }

  void tell_secret() {
    wire::ToServer call = raw_call(poke, {64, secret});
    call.set_call_id(1);
    ASSERT_EQ(bystander_->ask(call).result().status(), wire::Result::DONE);
  }

  void TearDown() override {
    wire::ToServer call = raw_call(peek, {64});
    call.mutable_call()->set_applied_call_id(1);
    EXPECT_THAT(bystander_->ask(call).result().results(), testing::ElementsAre(secret));
    expect_served(host_->address(), host_->first());
  }

  RawDevice dial() { return RawDevice(host_->address(), hostile_); }

  /// The reason that the server gives for hanging up, if any arrives.
  static std::string farewell(RawDevice& device, std::string_view bytes) try {
    device.tell_bytes(bytes);
    for (;;) {
      if (const wire::ToDevice message = device.answer(); message.has_refusal()) {
        return message.refusal();
      }
    }
  } catch (const Disconnected&) {
    return "nothing";
  }

  static std::string header(uint32_t size) { return {reinterpret_cast<char*>(&size), sizeof size}; }

  static constexpr uint32_t secret = 0x5ec2e7;
  std::optional<Host> host_;
  Credentials hostile_;
  std::unique_ptr<RawDevice> bystander_;
};

TEST_F(Hostile, GarbageIsRefusedAtEveryStage) {
  start({"--greeting-seconds", "5"});
  std::mt19937 random(1);
  const auto garbage = [&] {
    std::string bytes(200, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  for (int round = 0; round < 10; ++round) {
    RawDevice plain(host_->address());
    EXPECT_THAT(farewell(plain, header(200) + garbage()), HasSubstr("does not speak"));
    RawDevice false_tls(host_->address());
    EXPECT_EQ(farewell(false_tls, std::string("\x16\x03\x01\x00\x10\x63", 6) + garbage()),
              "nothing");
    RawDevice stranger = dial();
    EXPECT_THAT(farewell(stranger, header(200) + garbage()), HasSubstr("does not speak"));
    EXPECT_THAT(farewell(*host_->connect(hostile_), header(200) + garbage()),
                HasSubstr("does not speak"));
  }
}

TEST_F(Hostile, OversizedMessagesAndModulesAreRefusedByTheirHeaders) {
  start({"--max-message", "1M", "--max-module", "100K"});
  RawDevice stranger = dial();
  EXPECT_THAT(farewell(stranger, header(4097)), HasSubstr("over 4 KiB"));
  EXPECT_THAT(farewell(*host_->connect(hostile_), header((1 << 20) + 1)),
              HasSubstr("over 1024 KiB"));
  EXPECT_THAT(dial().greet(std::string(200'000, 'x')).refusal(), HasSubstr("limit of 100 KiB"));

  RawDevice bomber = dial();
  ASSERT_TRUE(bomber.hello(sha256("bomb")).has_send_module());
  wire::ToServer bomb;
  wire::pack(std::string(20 << 20, '\0'), true, *bomb.mutable_module_part()->mutable_bytes());
  EXPECT_THAT(bomber.ask(bomb).refusal(), HasSubstr("limit of 100 KiB"));

  const Ran large = run_always(host_->address(), compile_text(R"(
    char table[200000] = {[0 ... 199999] = 7};
    int sum(int count) { int total = 0; while (count--) total += table[count]; return total; }
    int main(int argc, char** argv) { printf("%d\n", sum(argc * 1000)); })"),
                               {}, flags_for(hostile_));
  EXPECT_EQ(large.out, "7000\n");
  EXPECT_EQ(large.offloaded_calls(), 0);
  EXPECT_THAT(large.err, HasSubstr("limit of 100 KiB"));
}

TEST_F(Hostile, SilentAndDrippingConnectionsAreDropped) {
  start({"--greeting-seconds", "3", "--max-devices", "4"});
  std::vector<std::unique_ptr<RawDevice>> silent;
  for (int i = 0; i < 50; ++i) silent.push_back(std::make_unique<RawDevice>(host_->address()));
  RawDevice dripping = dial();
  ASSERT_TRUE(dripping.hello(sha256("slow")).has_send_module());
  dripping.tell_bytes(header(100'000));
  expect_served(host_->address(), host_->first());

  EXPECT_THROW(await([&] {
                 dripping.tell_bytes("x");
                 return false;
               }),
               Disconnected);
  for (const auto& device : silent) EXPECT_THAT(device->answer().refusal(), HasSubstr("too slow"));
}

TEST_F(Hostile, ALyingProfileCostsNoCorrectness) {
  start();
  const auto source = source_path("tests/programs/contexts.c");
  const auto module = compile(source);
  const Ran ran = run_always(host_->address(), with_profile(module, shrunken_profile(module)), {},
                             flags_for(hostile_));
  EXPECT_EQ(ran.out, native_output(source));
  EXPECT_GT(ran.offloaded_calls(), 0);
  EXPECT_EQ(ran.fallbacks(), 0);
}

TEST_F(Hostile, AProgramReachesNoMemoryButItsOwn) {
  start();
  const auto device = host_->connect(hostile_, {peek, poke, recurse});
  EXPECT_THAT(device->ask(raw_call(peek, {64})).result().results(), testing::ElementsAre(0));
  for (const uint64_t address : {65533U, 1U << 31, UINT32_MAX}) {
    EXPECT_EQ(device->ask(raw_call(peek, {address})).result().status(), wire::Result::TRAP);
    EXPECT_EQ(device->ask(raw_call(poke, {address, 1})).result().status(), wire::Result::TRAP);
  }
  wire::ToServer bottomless = raw_call(recurse, {});
  bottomless.mutable_call()->set_depth_left(UINT32_MAX);
  EXPECT_THAT(device->ask(bottomless).result().reason(), HasSubstr("stack"));
  EXPECT_EQ(device->ask(raw_call(poke, {64, 1})).result().status(), wire::Result::DONE);
}

TEST_F(Hostile, AModuleCannotTakeAnothersName) {
  start();
  const std::string impostor(
      as_text(assemble("(module (memory 1) (func (result i32) i32.const 6))")));
  EXPECT_THAT(dial().greet(impostor, sha256(probe_module())).refusal(), HasSubstr("digest"));
  host_->restart();
  bystander_ = host_->connect(host_->first(), {poke, peek});
  tell_secret();
}

TEST_F(Hostile, ModulesThatStrainTheServerAreContained) {
  start({"--quota-memory", "50M"});
  const auto module = [](const std::string& text) { return std::string(as_text(assemble(text))); };
  EXPECT_THAT(dial().greet(module("(module (memory 65536))")).refusal(), HasSubstr("memory quota"));
  EXPECT_THAT(dial().greet(module("(module (table 9000000 funcref))")).refusal(),
              HasSubstr("memory quota"));
  EXPECT_THAT(dial().greet(module("(module (func (result i32) f32.const 1))")).refusal(),
              HasSubstr("at byte"));

  RawDevice misfit = dial();
  ASSERT_TRUE(misfit.greet(module("(module (memory 1) (data (i32.const 65535) \"spills\"))"))
                  .has_welcome());
  EXPECT_THROW(misfit.answer(), Disconnected);

  RawDevice greedy = dial();
  ASSERT_TRUE(greedy.greet(probe_module()).has_welcome());
  EXPECT_THAT(greedy.prepare(UINT32_MAX).refusal(), HasSubstr("no function"));
}

}  // namespace
}  // namespace ferry::test
