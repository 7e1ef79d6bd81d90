// A real server's caches and compilers: damage, fairness, orphans, and what stops it at its start.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "common/base/paths.hpp"
#include "common/base/sha256.hpp"
#include "common/protocol/tls.hpp"
#include "tests/hosting/host.hpp"
#include "translator/unit_plan.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// A module with a function for each number, which returns it.
std::string returning(const std::vector<int>& numbers, size_t data_bytes = 0) {
  std::string text =
      fmt::format("(module (memory 1) (data (i32.const 0) \"{}\")", std::string(data_bytes, 'x'));
  for (const int number : numbers) text += fmt::format("(func (result i32) i32.const {})", number);
  return std::string(as_text(assemble(text + ")")));
}

std::unique_ptr<RawDevice> connect(const std::string& address, const std::string& module,
                                   const Credentials& credentials = {}) {
  auto device = std::make_unique<RawDevice>(address, credentials);
  const wire::ToDevice welcome = device->greet(module);
  if (!welcome.has_welcome()) fail("refused: {}", welcome.refusal());
  return device;
}

/// What the server returns for the function.
uint64_t call(RawDevice& device, uint32_t function) {
  const wire::ToDevice ready = device.prepare(function);
  if (!ready.has_ready() || !ready.ready().error().empty()) {
    fail("not ready: {}{}", ready.ready().error(), ready.refusal());
  }
  const wire::ToDevice answer = device.ask(raw_call(function, {}));
  if (answer.result().results_size() != 1) fail("no result: {}", answer.refusal());
  return answer.result().results(0);
}

std::set<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

Words flags_on(const fs::path& state, Words flags = {}) {
  flags.insert(flags.end(), {"--place", "cpu", "--forecast", "off", "--state", state});
  return flags;
}

fs::path script(const std::string& commands) {
  fs::path file = scratch_file(
      "cc", fmt::format("#!/bin/sh\n[ \"$1\" = --version ] && exec clang-19 $1\n{}\n", commands));
  fs::permissions(file, fs::perms::owner_all);
  return file;
}

constexpr int marked_constant = 0x12345678;

/// Each leaves the file damaged in another way.
const std::map<std::string, void (*)(const fs::path&)> damages{
    {"flipped",
     [](const fs::path& file) {
       std::string bytes = read_text(file);
       const size_t in_code = bytes.rfind("\x78\x56\x34\x12");
       bytes[in_code != std::string::npos ? in_code : 2] ^= 2;
       write_file(file, bytes);
     }},
    {"truncated", [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 3); }},
    {"emptied", [](const fs::path& file) { fs::resize_file(file, 0); }},
    {"garbage", [](const fs::path& file) { write_file(file, std::string(9000, '\x5a')); }},
    {"removed", [](const fs::path& file) { fs::remove(file); }},
    {"a folder",
     [](const fs::path& file) {
       fs::remove(file);
       fs::create_directory(file);
     }},
};

TEST(DamagedCache, EveryFileIsMadeAgainAfterARestart) {
  const TemporaryFolder state;
  const std::string module = returning({marked_constant});
  const auto serve = [&] {
    const TestServer server(flags_on(state.path()));
    EXPECT_EQ(call(*connect(server.address(), module), 0), marked_constant);
  };
  serve();
  std::map<fs::path, std::string> intact;
  for (const char* folder : {"code", "units", "modules", "summaries"}) {
    ASSERT_THAT(files_in(state / folder), SizeIs(1));
    for (const fs::path& file : files_in(state / folder)) intact[file] = read_text(file);
  }
  for (const auto& [name, damage] : damages) {
    SCOPED_TRACE(name);
    for (const auto& [file, content] : intact) damage(file);
    serve();
    for (const auto& [file, content] : intact) EXPECT_TRUE(read_text(file) == content) << file;
  }
}

TEST(DamagedCache, CodeIsMadeAgainThoughTheServerHasCalledItReady) {
  const TemporaryFolder state;
  const TestServer server(flags_on(state.path()));
  const std::string module = returning({marked_constant});
  const auto running = connect(server.address(), module);
  EXPECT_EQ(call(*running, 0), marked_constant);
  const fs::path library = *files_in(state / "code").begin();
  const std::string intact = read_text(library);
  for (const auto& [name, damage] : damages) {
    SCOPED_TRACE(name);
    damage(library);
    EXPECT_EQ(call(*running, 0), marked_constant);
    EXPECT_EQ(call(*connect(server.address(), module), 0), marked_constant);
    EXPECT_TRUE(read_text(library) == intact);
  }
}

TEST(DamagedCache, OneLibraryCannotStandInForAnother) {
  const TemporaryFolder state;
  const TestServer server(flags_on(state.path()));
  const auto expect_right = [&] {
    for (const int number : {1, 2}) {
      EXPECT_EQ(call(*connect(server.address(), returning({number})), 0), number);
    }
  };
  expect_right();
  const std::set<fs::path> libraries = files_in(state / "code");
  write_file(*libraries.begin(), read_text(*libraries.rbegin()));
  expect_right();
}

uint64_t bytes_in(const fs::path& folder) {
  uint64_t total = 0;
  for (const fs::path& file : files_in(folder)) total += fs::file_size(file);
  return total;
}

TEST(Units, AreSharedByCandidatesThatReachTheSameTable) {
  std::string source = "#include <stdio.h>\nstatic float data[4096];\n";
  std::string table;
  for (int n = 0; n < 24; ++n) {
    source += fmt::format(R"(static void stage{0}(float* p, int size) {{
        for (int i = 1; i < size; i++) p[i] = p[i] * ({0} + 1) / 9000.f + p[i - 1] * .5f + {0};
        for (int i = 0; i < size; i++) p[i] = p[i] * .25f + {0};
      }})",
                          n);
    table += fmt::format("stage{}, ", n);
  }
  const fs::path module =
      compile_text(source + "static void (*methods[])(float*, int) = {" + table + R"(};
      void first(int m) { for (int i = 0; i < 100 * m; i++) methods[m](data, 4096); }
      void second(int m) { for (int i = 0; i < 200 * m; i++) methods[m](data, 4095); }
      void direct(int m) { for (int i = 0; i < 200; i++) stage11(data, 4094 - m); }
      int main(int n, char** v) { first(n), second(n), direct(n), printf("%g\n", data[9]); })");
  const std::string expected = run_reported({}, module).out;
  const TemporaryFolder state;
  const TestServer server(flags_on(state.path()));
  const auto added_by = [&](const std::string& function) {
    const uint64_t before = bytes_in(state / "code");
    const Ran ran = run_always(server.address(), module, {}, {"--only", function});
    EXPECT_EQ(ran.out, expected);
    EXPECT_EQ(ran[function].offloaded_calls, 1);
    EXPECT_EQ(ran.fallbacks(), 0);
    return bytes_in(state / "code") - before;
  };
  // The first has neither the other stages nor printf, and the last has none of the stages.
  const uint64_t direct = added_by("direct");
  const uint64_t first = added_by("first");
  EXPECT_LT(3 * direct, first);
  EXPECT_LT(3 * added_by("second"), first);
}

TEST(Units, OfAFunctionWithHundredsOfLoopsAreOffloadedThoughNotFullyOptimised) {
  std::string source =
      "#include <stdio.h>\nunsigned a[4096];\nunsigned top(int n) { unsigned s = 1;";
  for (int i = 0; i < 200; ++i) {
    source += fmt::format("for (int i = 0; i < n; i++) a[i + {}] += s = s * {} + a[i] + 1;\n",
                          i % 99, 2 * i + 3);
  }
  const fs::path module = compile_text(source + R"(return s; }
      int main(int n, char** v) { printf("%u\n", top(n * 100)); })");
  // Asked to optimise a large source fully, it makes no unit but reports success, so nothing is
  // tried again.
  const fs::path compiler = script(R"sh(cat >"$TMPDIR/in"; for last; do :; done
      case " $* " in *" -O3 "*) [ $(wc -c <"$TMPDIR/in") -gt 200000 ] && echo >"$last" && exit ;; esac
      exec clang-19 "$@" <"$TMPDIR/in")sh");
  const TemporaryFolder state;
  const TestServer server(flags_on(state.path(), {"--cc", compiler}));
  const Ran ran = run_always(server.address(), module, {}, {"--only", "top"});
  EXPECT_EQ(ran.out, run_reported({}, module).out);
  EXPECT_EQ(ran.offloaded_calls(), 1);
  EXPECT_EQ(ran.fallbacks(), 0);
}

/// Functions 0 to 3 return what function 4 does, plus their index. That one has a unit to itself.
std::string sharing_a_callee() {
  std::string text = "(module (memory 1)";
  for (int index = 0; index < 4; ++index) {
    text += fmt::format("(func (result i32) (i32.add (call 4) (i32.const {})))", index);
  }
  text += "(func (result i32)";
  for (size_t i = 0; i < usual_unit_bytes; ++i) text += " nop";
  return std::string(as_text(assemble(text + fmt::format(" i32.const {}))", marked_constant))));
}

TEST(Units, AreCompiledOnceThoughTheirCallersAreAskedForAtOnce) {
  const TemporaryFolder state;
  // It is slow enough for the compiles to overlap.
  const fs::path compiler = script(R"(cat >"$TMPDIR/in"
      grep -q "t[0-9]* fn4;" "$TMPDIR/in" && sleep 1
      exec clang-19 "$@" <"$TMPDIR/in")");
  const TestServer server(flags_on(state.path(), {"--cc", compiler, "--max-compiles", "4"}));
  std::vector<std::jthread> devices;
  for (uint32_t function = 0; function < 4; ++function) {
    devices.emplace_back([function, device = connect(server.address(), sharing_a_callee())] {
      EXPECT_EQ(call(*device, function), marked_constant + function);
    });
  }
  devices.clear();
  EXPECT_THAT(files_in(state / "code"), SizeIs(5));
}

TEST(Units, AreFoundAfterARestartInWhateverOrderTheyAreAskedFor) {
  const TemporaryFolder state;
  const std::string module(as_text(assemble(R"((module (memory 1)
      (func (result i32) (i32.add (call 2) (i32.const 10)))
      (func (result i32) (i32.add (call 2) (i32.const 20)))
      (func (result i32) (i32.const 3))))")));
  const fs::path compiler = script(R"(exec clang-19 "$@")");
  const auto serve = [&](std::initializer_list<uint32_t> functions) {
    const TestServer server(flags_on(state.path(), {"--cc", compiler}));
    const auto device = connect(server.address(), module);
    for (const uint32_t function : functions) {
      EXPECT_EQ(call(*device, function), (std::array{13, 23, 3}[function]));
    }
  };
  serve({0, 1});
  write_file(compiler, read_text(script("exit 1")));
  serve({2, 1, 0});
  EXPECT_THAT(files_in(state / "code"), SizeIs(2));
}

TEST(Units, ThatAreDamagedAreTheOnlyOnesMadeAgain) {
  const TemporaryFolder state;
  const TestServer server(flags_on(state.path()));
  EXPECT_EQ(call(*connect(server.address(), sharing_a_callee()), 1), marked_constant + 1);
  const std::set<fs::path> units = files_in(state / "code");
  ASSERT_THAT(units, SizeIs(2));
  for (const fs::path& unit : units) {
    damages.at("truncated")(unit);
    EXPECT_EQ(call(*connect(server.address(), sharing_a_callee()), 1), marked_constant + 1);
    EXPECT_EQ(files_in(state / "code"), units);
  }
}

TEST(Units, GetLessOptimisationIfTheCompilerFailsOrTakesTooLong) {
  const TemporaryFolder state;
  const fs::path compiler = script(R"(cat >"$TMPDIR/in"
      if grep -q 76543 "$TMPDIR/in"; then
        case " $* " in *" -O0 "*) ;; *" -O1 "*) exit 1 ;; *) sleep 300 ;; esac
      fi
      exec clang-19 "$@" <"$TMPDIR/in")");
  const TestServer server(flags_on(state.path(), {"--cc", compiler, "--compile-seconds", "3"}));
  EXPECT_EQ(call(*connect(server.address(), returning({76543})), 0), 76543);
}

/// A server whose compiler never finishes a function that returns one of the `endless` numbers.
class SlowCompiles : public testing::Test {
 protected:
  static constexpr int endless = 76543000;

  /// The work is in a grandchild, as it is with clang and gcc.
  static fs::path slow_compiler() {
    return script(R"(cat >"$TMPDIR/in"
      if grep -q 76543 "$TMPDIR/in"; then sh -c 'sleep 300; true'; exit 1; fi
      exec clang-19 "$@" <"$TMPDIR/in")");
  }

  void start(Words flags = {}) {
    flags.insert(flags.end(), {"--max-compiles", "2", "--cc", slow_compiler()});
    server_.emplace(flags_on(state_.path(), flags));
  }

  /// A device that waits for so many endless compiles, once two of them run.
  std::unique_ptr<RawDevice> occupy(uint32_t count) {
    std::vector<int> numbers;
    while (numbers.size() < count) numbers.push_back(endless + static_cast<int>(numbers.size()));
    auto device = connect(server_->address(), returning(numbers));
    for (uint32_t function = 0; function < count; ++function) {
      wire::ToServer message;
      message.set_prepare(function);
      device->tell(message);
    }
    await([&] { return sleepers().size() == 2; });
    return device;
  }

  /// The processes of this server's endless compiles.
  std::set<fs::path> sleepers() const {
    std::set<fs::path> found;
    for (const fs::path& process : files_in("/proc")) {
      const auto text_of = [&](const char* name) {
        std::ostringstream text;
        text << std::ifstream(process / name).rdbuf();
        return text.str();
      };
      if (text_of("comm") == "sleep\n" &&
          text_of("environ").find(state_.path().native()) != std::string::npos) {
        found.insert(process);
      }
    }
    return found;
  }

  const TemporaryFolder state_;
  std::optional<TestServer> server_;
};

TEST_F(SlowCompiles, OfAProgramThatHasLeftGiveWay) {
  start();
  occupy(8).reset();
  await([&] { return server_->workers().empty(); });
  EXPECT_EQ(call(*connect(server_->address(), returning({1})), 0), 1);
  // Only the slot that was needed has been taken, and none of the other six has started in it.
  await([&] { return sleepers().size() == 1; });
}

TEST_F(SlowCompiles, OfOneProgramLeaveAnotherItsShareAndThenGoOn) {
  start();
  const auto greedy = occupy(8);
  const auto modest = connect(server_->address(), returning({1, 2}));
  EXPECT_EQ(call(*modest, 0), 1);
  EXPECT_EQ(call(*modest, 1), 2);
  await([&] { return sleepers().size() == 2; });
}

TEST_F(SlowCompiles, EndWithTheServerHoweverItEnds) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    start({"--drain-seconds", "0"});
    const auto device = occupy(2);
    ::kill(server_->process().id(), signal);
    server_->process().wait();
    await([&] { return sleepers().empty(); });
  }
}

/// The answer to the hello of a device that has the module.
wire::ToDevice hello(Host& host, const Credentials& credentials, const std::string& module) {
  wire::ToServer message;
  wire::Hello& hello = *message.mutable_hello();
  hello.set_version(wire::version);
  hello.set_token(credentials.token);
  hello.set_module_sha256(sha256(module));
  hello.set_possession(proof_of_possession(credentials.token, as_bytes(module)));
  return RawDevice(host.address(), credentials).ask(message);
}

TEST(Tokens, LearnNothingOfWhatAnotherHasSentOrHadCompiled) {
  Host host;
  const Credentials other = host.add_token("other");
  const std::string module = returning({marked_constant});
  EXPECT_EQ(call(*connect(host.address(), module, host.first()), 0), marked_constant);
  EXPECT_EQ(hello(host, host.first(), module).welcome().ready_size(), 1);

  EXPECT_TRUE(hello(host, other, module).has_send_module());
  const auto device = connect(host.address(), module, other);
  EXPECT_THAT(hello(host, other, module).welcome().ready(), IsEmpty());
  EXPECT_EQ(call(*device, 0), marked_constant);
  EXPECT_THAT(files_in(host.state() / "code"), SizeIs(2));
}

TEST(Tokens, CannotPushAnothersModuleOrCodeOutOfTheCaches) {
  Host host({"--module-cache", "100K", "--code-cache", "1M"});
  const std::string module = returning({marked_constant}, 20'000);
  EXPECT_EQ(call(*connect(host.address(), module, host.first()), 0), marked_constant);
  const fs::path library = *files_in(host.state() / "code").begin();

  const Credentials greedy = host.add_token("greedy");
  for (int number = 0; number < 6; ++number) {
    const std::set<fs::path> before = files_in(host.state() / "code");
    EXPECT_EQ(call(*connect(host.address(), returning({number}, 30'000), greedy), 0), number);
    // This stands for a function with much code.
    for (const fs::path& file : files_in(host.state() / "code")) {
      if (!before.contains(file)) fs::resize_file(file, 400 << 10);
    }
  }
  host.restart();
  EXPECT_THAT(files_in(host.state() / "code"), SizeIs(3));
  EXPECT_TRUE(fs::exists(library));
  EXPECT_TRUE(hello(host, host.first(), module).has_welcome());
  EXPECT_TRUE(hello(host, greedy, returning({0}, 30'000)).has_send_module());
}

TEST(Validation, IsDoneInTheSandboxAndOnlyOnceForAModule) {
  const TemporaryFolder state;
  // Decoding this takes some 100 MB, which the gateway has and the second sandbox lacks.
  const std::string count = leb128(1'000'000);
  const auto section = [](char id, const std::string& body) {
    return id + leb128(body.size()) + body;
  };
  std::string bodies = count;
  for (int i = 0; i < 1'000'000; ++i) bodies.append("\2\0\x0b", 3);
  const std::string module = std::string("\0asm\1\0\0\0", 8) + section(1, {"\1\x60\0\0", 4}) +
                             section(3, count + std::string(1'000'000, '\0')) + section(10, bodies);
  const Words small{"--compile-memory", "64M", "--cc", script(R"(for last; do :; done
      printf '\177ELF' >"$last")")};
  const auto greet = [&](const Words& flags) {
    const TestServer server(flags_on(state.path(), flags));
    return RawDevice(server.address()).greet(module);
  };
  EXPECT_THAT(greet(small).refusal(), HasSubstr("given 64 MiB"));
  EXPECT_TRUE(greet({}).has_welcome());
  EXPECT_TRUE(greet(small).has_welcome());
}

/// What a server that must not start says.
std::string complaint(Words command, const Words& flags) {
  command.insert(command.end(), {"--listen", "127.0.0.1:0"});
  command.insert(command.end(), flags.begin(), flags.end());
  const Finished finished = run_process({command}, std::chrono::minutes(1));
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, "");
  return finished.err;
}

TEST(Start, FailsOnAStateThatIsMountedNoexec) {
  const TemporaryFolder state;
  Words command{"unshare",    "--map-root-user",
                "--mount",    "sh",
                "-c",         R"(mount -t tmpfs -o noexec,mode=700 none "$0" && exec "$@")",
                state.path(), "true"};
  if (run_process({command}).status != 0) GTEST_SKIP() << "this user cannot mount a folder";
  command.back() = command_path("ferry-serve");
  EXPECT_THAT(complaint(command, flags_on(state.path())), HasSubstr("mounted noexec"));
}

TEST(Start, FailsIfNothingCouldBeCompiled) {
  const TemporaryFolder state;
  const auto with = [&](const Words& flags) {
    return complaint({command_path("ferry-serve")}, flags_on(state.path(), flags));
  };
  // A success with one compiler does not vouch for another.
  EXPECT_NO_THROW(TestServer{flags_on(state.path())});
  EXPECT_THAT(with({"--cc", script("echo no linker >&2; exit 1")}), HasSubstr("no linker"));
  EXPECT_THAT(with({"--cc", script("true")}), HasSubstr("cannot compile even an empty function"));
  EXPECT_THAT(with({"--compile-memory", "40M"}), HasSubstr("given 40 MiB"));
}

TEST(Start, FailsIfNoWorkerCanStart) {
  const TemporaryFolder prefix;
  fs::create_directories(prefix / "bin");
  fs::create_directories(prefix / "lib/ferry");
  fs::copy(command_path("ferry-serve"), prefix / "bin");
  fs::create_symlink(private_path("ferry-confine"), prefix / "lib/ferry/ferry-confine");
  EXPECT_THAT(complaint({prefix / "bin/ferry-serve"}, flags_on(prefix / "state")),
              HasSubstr("ferry-worker: No such file"));
}

}  // namespace
}  // namespace ferry::test
