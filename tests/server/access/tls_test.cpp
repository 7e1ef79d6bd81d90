// Both ends of TLS, joined in memory.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <random>

#include "common/base/channel.hpp"
#include "common/base/file.hpp"
#include "common/protocol/wire.hpp"
#include "server/access/certificate.hpp"

namespace ferry {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Tls : public testing::Test {
 protected:
  Certificate make(const std::string& name) {
    make_certificate(folder_ / name, folder_ / (name + ".key"), {"server.test", "192.0.2.1"});
    return {folder_ / name, folder_ / (name + ".key")};
  }

  void shake_hands(const Credentials& credentials, const std::string& host = "elsewhere.test") {
    device_ = TlsClient(credentials).connect(host);
    server_ = certificate_.accept();
    for (std::string back; !server_->established();) {
      std::string forth;
      device_->open(std::exchange(back, {}), forth);
      server_->open(forth, back);
    }
  }

  Credentials pinned() const { return {{}, {certificate_.fingerprint()}, {}}; }

  TemporaryFolder folder_;
  Certificate certificate_ = make("own");
  std::unique_ptr<Cipher> device_;
  std::unique_ptr<Cipher> server_;
};

TEST_F(Tls, ACaVouchesOnlyForTheNamesInTheCertificate) {
  const Credentials by_ca{{}, {}, folder_ / "own"};
  shake_hands(by_ca, "server.test");
  shake_hands(by_ca, "192.0.2.1");
  for (const char* host : {"other.test", "192.0.2.2"}) {
    EXPECT_THAT([&] { shake_hands(by_ca, host); }, ThrowsMessage<Error>(HasSubstr("mismatch")));
  }
  const Credentials both{{}, {make("other").fingerprint()}, folder_ / "own"};
  EXPECT_THROW(shake_hands(both, "server.test"), Error);
  std::string wire;
  EXPECT_THROW(device_->seal("token", wire), Error);
}

TEST_F(Tls, TheHelloNamesAHostButNoAddress) {
  const auto hello_to = [&](const std::string& host) {
    std::string hello;
    TlsClient(pinned()).connect(host)->open("", hello);
    return hello;
  };
  EXPECT_THAT(hello_to("server.test"), HasSubstr("server.test"));
  for (const char* address : {"192.0.2.1", "2001:db8::1"}) {
    EXPECT_THAT(hello_to(address), testing::Not(HasSubstr(address)));
  }
}

TEST_F(Tls, AnyFlippedBitIsNoticed) {
  const std::string text = "a call's result";
  for (size_t at = 0; at < text.size() + 22; ++at) {
    shake_hands(pinned());
    std::string wire;
    std::string unused;
    server_->seal(text, wire);
    EXPECT_EQ(wire.find(text), std::string::npos);
    wire.at(at) ^= 4;
    try {
      EXPECT_EQ(device_->open(wire, unused), "") << at;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("TLS"));
    }
  }
}

TEST_F(Tls, MessagesOfAnySizeArriveAndAreCountedAsOnTheWire) {
  int ends[2];
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  Channel device{Descriptor(ends[0])};
  Channel server{Descriptor(ends[1])};
  device.encrypt(TlsClient(pinned()).connect("server.test"));
  server.encrypt(certificate_.accept());
  const auto move = [&] {
    for (Channel* side : {&device, &server}) side->transfer(Clock::now());
  };
  while (!server.established()) move();

  std::mt19937 random(7);
  for (int round = 0; round < 60; ++round) {
    wire::Blob sent;
    sent.mutable_data()->resize(round < 20 ? 16370 + round : random() % (1 << round % 20));
    for (char& byte : *sent.mutable_data()) byte = static_cast<char>(random());
    const uint64_t before = server.bytes_received();
    device.send(sent);
    wire::Blob received;
    while (!server.take(received)) move();
    EXPECT_TRUE(received.data() == sent.data());
    EXPECT_EQ(server.bytes_received() - before, device.wire_size(sent));
  }
  EXPECT_EQ(server.bytes_received(), device.bytes_sent());
}

TEST_F(Tls, AServerNamesTheFileThatIsWrong) {
  make("other");
  const auto load = [&](const char* certificate, const char* key) {
    return [=, this] { Certificate(folder_ / certificate, folder_ / key).fingerprint(); };
  };
  EXPECT_THAT(load("absent", "own.key"), ThrowsMessage<Error>(HasSubstr("absent: No such file")));
  EXPECT_THAT(load("own.key", "own.key"), ThrowsMessage<Error>(HasSubstr("PEM certificate")));
  EXPECT_THAT(load("own", "other.key"),
              ThrowsMessage<Error>(HasSubstr("other.key: key values mismatch")));
  EXPECT_THROW(make_certificate(folder_ / "x", folder_ / "y", {"a,DNS:b"}), Error);
}

TEST(Fingerprint, IsReadAsToolsPrintIt) {
  std::string colons = "AB";
  std::string plain = "ab";
  for (int i = 1; i < 32; ++i) {
    colons += ":0F";
    plain += "0f";
  }
  for (const std::string& text :
       {plain, "sha256:" + plain, colons, "SHA256 Fingerprint=" + colons + "\r\n"}) {
    EXPECT_EQ(parse_fingerprint(text), plain);
  }
  for (const std::string& text : {std::string(), plain + "0", "g" + plain.substr(1)}) {
    EXPECT_THROW(parse_fingerprint(text), Error);
  }
}

}  // namespace
}  // namespace ferry
