// WASI's arguments, clocks, waiting, streams and sockets, and AssemblyScript's imports.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <thread>

#include "tests/support/eventually.hpp"
#include "tests/support/listener.hpp"
#include "tests/support/tools.hpp"
#include "tests/vm/api/trapped.hpp"
#include "tests/vm/wasi/wasi_guest.hpp"

namespace ferry::test {
namespace {

using namespace std::literals;

constexpr uint32_t monotonic = 1;
constexpr uint64_t hour = 3'600'000'000'000;

/// The guest has one end of a pair of sockets as its standard input and as descriptor 3.
class Streams : public testing::Test {
 protected:
  WasiOptions connect() {
    int ends[2];
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    peer = Descriptor(ends[0]);
    own = Descriptor(ends[1]);
    WasiOptions options;
    options.sockets = {own.get()};
    options.standard_streams = {own.get(), -1, -1};
    return options;
  }

  void send(std::string_view text) { ASSERT_GT(::write(peer.get(), text.data(), text.size()), 0); }

  /// Waits for the socket to be readable (1) or for the time to pass (2), and says which came.
  uint64_t poll(uint64_t nanoseconds) {
    const wasi::Subscription wanted[] = {{1, wasi::EventType::readable, 3, 0, 0, 0},
                                         {2, wasi::EventType::clock, monotonic, nanoseconds, 0, 0}};
    EXPECT_EQ(guest("poll_oneoff", guest.put_record(wanted), 2 * out, 2, out), success);
    EXPECT_EQ(guest.get(), 1U);
    return guest.get<wasi::Event>(2 * out).user_data;
  }

  Descriptor peer;
  Descriptor own;
  WasiGuest guest{connect()};
};

TEST(Process, GetsItsArgumentsAndOnlyItsOwnEnvironment) {
  WasiOptions options;
  options.arguments = {"app", "", "é x"};
  options.environment = {"A=1"};
  WasiGuest guest(options);
  ASSERT_EQ(guest("args_sizes_get", out, out + 4), success);
  EXPECT_EQ(guest.get(), 3U);
  EXPECT_EQ(guest.get(out + 4), 10U);
  ASSERT_EQ(guest("args_get", out, 2 * out), success);
  EXPECT_EQ(guest.program.c_string(guest.get(out + 8)), "é x");
  ASSERT_EQ(guest("environ_sizes_get", out, out + 4), success);
  EXPECT_EQ(guest.get(), 1U);
  ASSERT_EQ(guest("environ_get", out, 2 * out), success);
  EXPECT_EQ(guest.program.c_string(guest.get()), "A=1");
}

TEST(Process, HasClocksAndRandomness) {
  WasiGuest guest({});
  const auto before = std::chrono::system_clock::now().time_since_epoch();
  ASSERT_EQ(guest("clock_time_get", 0, 0, out), success);
  EXPECT_GE(guest.get<int64_t>() * 1ns, before);
  EXPECT_LE(guest.get<int64_t>() * 1ns, std::chrono::system_clock::now().time_since_epoch());
  for (const int clock : {0, 1, 2, 3}) EXPECT_EQ(guest("clock_res_get", clock, out), success);
  EXPECT_EQ(guest("clock_time_get", 8, 0, out), invalid);
  ASSERT_EQ(guest("random_get", out, 64), success);
  EXPECT_NE(guest.program.string(out, 32), guest.program.string(out + 32, 32));
  EXPECT_EQ(guest("sched_yield"), success);
  EXPECT_EQ(guest("proc_raise", 9), not_implemented);
}

TEST(Process, ExitsWithAStatus) {
  const Trapped trapped = trap_of([] { WasiGuest({})("proc_exit", 7); });
  EXPECT_EQ(trapped.cause, Trap::exit);
  EXPECT_EQ(trapped.exit_status, 7);
}

TEST_F(Streams, BadAddressesAreFaults) {
  const auto end = static_cast<uint32_t>(guest.program.memory_size());
  EXPECT_EQ(guest("random_get", end - 1, 2), fault);
  EXPECT_EQ(guest("clock_time_get", 0, 0, end - 7), fault);
  EXPECT_EQ(guest("fd_write", 3, end - 4, 1, out), fault);
  EXPECT_EQ(guest("fd_write", 3, guest.buffer(16, UINT32_MAX), 1, out), fault);
  EXPECT_EQ(guest("fd_read", 0, guest.buffer(UINT32_MAX, 2), 1, out), fault);
  EXPECT_EQ(guest("poll_oneoff", end - 47, out, 1, out), fault);
  EXPECT_EQ(guest("poll_oneoff", out, out, UINT32_MAX, out), invalid);
}

TEST_F(Streams, StandardOnesGoOneWayAndMayBeAbsent) {
  send("typed");
  EXPECT_EQ(guest.read(0), "typed");
  EXPECT_EQ(guest.write(0, "x"), not_capable);
  EXPECT_EQ(guest.write(1, "x"), bad_descriptor);
  EXPECT_EQ(guest("fd_seek", 0, 0, 0, out), cannot_seek);
}

TEST_F(Streams, PollGivesWhatComesFirst) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(poll(20'000'000), 2U);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  send("abc");
  EXPECT_EQ(poll(hour), 1U);
  EXPECT_EQ(guest.get<wasi::Event>(2 * out).bytes, 3U);
}

TEST_F(Streams, ANonblockingReadDoesNotWait) {
  ASSERT_EQ(guest("fd_fdstat_set_flags", 3, wasi::fd_flags::nonblocking), success);
  EXPECT_EQ(guest.read(3), "error 6");
}

TEST_F(Streams, WaitsEndWhenTheProgramIsStopped) {
  for (const bool reads : {true, false}) {
    guest.program.resume();
    const std::jthread stopper([&] {
      eventually([] { return is_asleep(::getpid()); });
      guest.program.stop();
    });
    EXPECT_THROW(reads ? void(guest.read(0)) : void(poll(hour)), Trapped);
  }
}

TEST_F(Streams, ASocketSendsPeeksAndShutsDown) {
  constexpr uint32_t peek = 1, writing = 2;
  ASSERT_EQ(guest("environ_get", out, 2 * out), success);
  EXPECT_EQ(guest.program.c_string(guest.get()), "FERRY_SOCKETS=3");
  send("ping");
  ASSERT_EQ(guest("sock_recv", 3, guest.buffer(2 * out, 2), 1, peek, out, out + 4), success);
  EXPECT_EQ(guest.program.string(2 * out, guest.get()), "pi");
  EXPECT_EQ(guest.read(3), "ping");
  EXPECT_EQ(guest("sock_send", 3, guest.buffer("pong"), 1, 0, out), success);
  EXPECT_EQ(guest("sock_shutdown", 3, writing), success);
  EXPECT_EQ(read_to_end(peer), "pong");
  EXPECT_EQ(guest.write(3, "more"), broken_pipe);
}

TEST_F(Streams, ALongWriteArrivesWhole) {
  const std::string text(1 << 20, 'x');
  std::string received;
  std::jthread reader([&] { received = read_to_end(peer); });
  EXPECT_EQ(guest.write(3, text), success);
  EXPECT_EQ(guest.get(), text.size());
  guest("sock_shutdown", 3, 3);
  reader.join();
  EXPECT_TRUE(received == text);
}

TEST(Pipes, AWriteWaitsForRoomAndCanBeStopped) {
  const Pipe pipe;
  WasiOptions options;
  options.standard_streams[1] = pipe.write_end.get();
  WasiGuest guest(options);

  std::string text;
  for (int i = 0; text.size() < 300'000; ++i) text += std::to_string(i);
  std::string received(text.size(), '\0');
  std::jthread reader([&] {
    for (size_t done = 0; done < text.size();) {
      done +=
          ::read(pipe.read_end.get(), &received[done], std::min<size_t>(5000, text.size() - done));
    }
    eventually([] { return is_asleep(::getpid()); });
    guest.program.stop();
  });
  EXPECT_EQ(trap_of([&] { guest.write(1, text + text); }).cause, Trap::interrupted);
  reader.join();
  EXPECT_TRUE(received == text);
}

TEST(Sockets, AListenerAccepts) {
  const Listener listener;
  WasiOptions options;
  options.sockets = {listener.socket.get()};
  options.standard_streams = {-1, 1, 2};
  WasiGuest guest(options);
  const Descriptor client = listener.connect();
  ASSERT_EQ(guest("sock_accept", 3, 0, out), success);
  const uint32_t connection = guest.get();
  guest.write(connection, "welcome");
  guest("fd_close", connection);
  EXPECT_EQ(read_to_end(client), "welcome");
}

TEST(AssemblyScript, AbortSaysWhatAndWhere) {
  Program program(Bytecode(assemble(R"(
    (import "env" "abort" (func $abort (param i32 i32 i32 i32)))
    (memory 1)
    (data (i32.const 12) "\06\00\00\00\e9\00\3d\d8\00\de")
    (data (i32.const 28) "\08\00\00\00a\00.\00t\00s\00")
    (func (export "fail") (param i32)
      (call $abort (local.get 0) (i32.const 32) (i32.const 4) (i32.const 2))))")));
  const auto message = [&](int32_t text) {
    return std::string(trap_of([&] { program.call("fail", text); }).what());
  };
  EXPECT_EQ(message(16), "abort at a.ts:4:2: é😀");
  EXPECT_EQ(message(0), "abort at a.ts:4:2");
  EXPECT_EQ(message(-8), "abort at a.ts:4:2: ?");
}

}  // namespace
}  // namespace ferry::test
