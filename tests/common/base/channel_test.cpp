// Messages and files between the two ends of a socket pair, and connections through a listener.
#include "common/base/channel.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include "common/base/file.hpp"
#include "common/base/local_socket.hpp"
#include "common/base/process.hpp"
#include "common/base/shared_memory.hpp"
#include "common/protocol/wire.hpp"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

static_assert(wire::max_message_bytes == Channel::default_limit);

wire::ToDevice text(std::string content) {
  wire::ToDevice message;
  message.set_refusal(std::move(content));
  return message;
}

std::string content_of(const Descriptor& file) {
  return read_text(fmt::format("/proc/self/fd/{}", file.get()));
}

class Channels : public testing::Test {
 protected:
  Channels() : Channels(socket_pair(SOCK_STREAM)) {}

  /// Keeps both ends moving until the receiver has a message.
  std::string next() {
    while (!receiver.take(message)) {
      if (!receiver.transfer(Clock::now()) && !sender->transfer(Clock::now())) fail("it stalled");
    }
    return message.refusal();
  }

  std::vector<std::string> attached() {
    std::vector<std::string> contents;
    for (const Descriptor& file : receiver.take_files()) contents.push_back(content_of(file));
    return contents;
  }

  void send_with_file(const std::string& content) {
    sender->send(text(content), std::array{memory_file("test", content).get()});
  }

  std::optional<Channel> sender;
  Channel receiver;
  wire::ToDevice message;

 private:
  explicit Channels(std::pair<Descriptor, Descriptor> ends)
      : sender(std::in_place, std::move(ends.first), 2 << 20), receiver(std::move(ends.second)) {}
};

TEST_F(Channels, SlowsASenderThatIsTooFastAndLosesNothing) {
  constexpr size_t limit = 64 << 10;
  constexpr size_t messages = 200;
  receiver.limit_messages(limit);
  for (size_t i = 0; i < messages; ++i) sender->send(text(std::string(limit - 100, 'x')));
  while (receiver.transfer(Clock::now()) || sender->transfer(Clock::now())) {
  }
  EXPECT_FALSE(sender->flushed());
  EXPECT_LT(receiver.buffered(), 4 * limit);

  for (size_t taken = 0; taken < messages; ++taken) ASSERT_EQ(next().size(), limit - 100);
  EXPECT_TRUE(sender->flushed());
}

TEST_F(Channels, FilesStayWithTheirMessagesBehindAFullSocket) {
  receiver.accept_files();
  send_with_file("early");
  sender->send(text(std::string(1 << 20, 'x')));
  ASSERT_FALSE(sender->flushed());
  sender->send(text("two"), std::array{memory_file("a", "a").get(), memory_file("b", "b").get()});
  send_with_file("ignored");
  send_with_file("last");

  EXPECT_EQ(next(), "early");
  EXPECT_THAT(attached(), ElementsAre("early"));
  EXPECT_EQ(next().size(), 1 << 20);
  EXPECT_THAT(attached(), IsEmpty());
  EXPECT_EQ(next(), "two");
  EXPECT_THAT(attached(), ElementsAre("a", "b"));
  EXPECT_EQ(next(), "ignored");
  EXPECT_EQ(next(), "last");
  EXPECT_THAT(attached(), ElementsAre("last"));
}

TEST_F(Channels, UnwantedFilesAreRefusedAndClosed) {
  Pipe pipe(O_NONBLOCK);
  sender->send(text("gift"), std::array{pipe.write_end.get()});
  pipe.write_end = {};
  EXPECT_THAT([&] { next(); }, ThrowsMessage<Error>(HasSubstr("does not speak")));
  char byte = 0;
  EXPECT_EQ(::read(pipe.read_end.get(), &byte, 1), 0);
}

TEST_F(Channels, AHeaderCannotPromiseFilesThatWereNotSent) {
  receiver.accept_files();
  sender->send_bytes({"\0\0\0\x20", 4});
  EXPECT_THAT([&] { next(); }, ThrowsMessage<Error>(HasSubstr("did not arrive")));
}

TEST_F(Channels, FilesDoNotPileUpForASideThatDoesNotRead) {
  sender->send(text(std::string(1 << 20, 'x')));
  for (size_t i = 0; i < max_files_at_once; ++i) send_with_file("held");
  EXPECT_THROW(send_with_file("one too many"), Error);
}

TEST_F(Channels, BothEndsKeepTheirLimits) {
  EXPECT_THROW(sender->send(text(std::string(2 << 20, 'x'))), Error);
  receiver.limit_messages(1024);
  sender->send(text(std::string(1024, 'x')));
  EXPECT_THAT([&] { next(); }, ThrowsMessage<Error>(HasSubstr("over 1 KiB")));
}

TEST_F(Channels, AWaitThatEndsLosesNoPartOfAMessage) {
  EXPECT_FALSE(receiver.wait(Clock::now()));
  const std::string body = text("whole").SerializeAsString();
  sender->send_bytes(std::string{static_cast<char>(body.size()), 0, 0, 0});
  EXPECT_TRUE(receiver.wait(Channel::forever));
  EXPECT_FALSE(receiver.receive(message, Clock::now()));
  const Descriptor readable = memory_file("readable");
  EXPECT_FALSE(receiver.receive(message, Channel::forever, {-1, readable.get()}));
  sender->send_bytes(body);
  EXPECT_EQ(next(), "whole");
}

TEST_F(Channels, TheLastMessageIsReadAfterASendHasFailed) {
  ASSERT_TRUE(sender->send_blocking(text("goodbye")));
  sender.reset();
  EXPECT_FALSE(receiver.send_blocking(text("too late")));
  ASSERT_TRUE(receiver.receive_blocking(message));
  EXPECT_EQ(message.refusal(), "goodbye");
  EXPECT_TRUE(receiver.wait(Channel::forever));
  EXPECT_FALSE(receiver.receive_blocking(message));
  EXPECT_THROW(receiver.receive(message, Channel::forever), Disconnected);
}

TEST(Listener, JunkSpoilsNoOtherConnection) {
  auto [outside, inside] = socket_pair(SOCK_SEQPACKET);
  ASSERT_EQ(::write(outside.get(), "junk", 4), 4);
  Channel caller(connect_local(outside, memory_file("test", "memory").get()));
  caller.send(text("hello"));
  EXPECT_FALSE(accept_local(inside));

  LocalConnection connection = accept_local(inside).value();
  EXPECT_EQ(content_of(connection.file), "memory");
  wire::ToDevice message;
  ASSERT_TRUE(Channel(std::move(connection.socket)).receive_blocking(message));
  EXPECT_EQ(message.refusal(), "hello");

  inside = {};
  EXPECT_FALSE(connect_local(outside));
}

}  // namespace
}  // namespace ferry
