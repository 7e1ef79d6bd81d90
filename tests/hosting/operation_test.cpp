// Stopping, crashing, a full disk, the configuration file and the log of a real server.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/base/paths.hpp"
#include "tests/hosting/host.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// A shell script that ends by becoming the server, which is its "$0".
class ScriptedServer {
 public:
  ScriptedServer(const std::string& script, const Words& arguments, Words prefix = {}) {
    prefix.insert(prefix.end(), {"sh", "-c", script, command_path("ferry-serve")});
    prefix.insert(prefix.end(), arguments.begin(), arguments.end());
    const std::string line = talker.emplace(prefix).line();
    if (!line.starts_with("listening on ")) fail("the server did not start");
    address = line.substr(13, line.size() - 14);
  }

  std::optional<Talker> talker;
  std::string address;
};

TEST(Drain, SigtermLetsCallsFinishAndSendsIdleDevicesAway) {
  Host host;
  const auto busy = host.connect(host.first(), {add_one});
  const auto idle = host.connect(host.first());
  begin_stalled_call(*busy, add_one, {41});
  ::kill(host.server().process().id(), SIGTERM);

  EXPECT_THAT(idle->answer().refusal(), HasSubstr("shutting down"));
  expect_refused(host.address(), host.first(), "Connection refused");
  send_page_zero(*busy);
  EXPECT_EQ(busy->answer().result().results().at(0), 42);
  EXPECT_THAT(busy->answer().refusal(), HasSubstr("shutting down"));
  EXPECT_EQ(host.server().process().wait(), 0);
}

TEST(Drain, EndsAtItsLimitOrAtASecondSignal) {
  for (const bool twice : {false, true}) {
    Host host({"--drain-seconds", twice ? "3600" : "0"});
    const auto stuck = host.connect(host.first(), {spin});
    const auto idle = host.connect(host.first());
    begin_stalled_call(*stuck, spin, {});
    ::kill(host.server().process().id(), SIGTERM);
    if (twice) {
      EXPECT_TRUE(idle->answer().has_refusal());
      ::kill(host.server().process().id(), SIGINT);
    }
    EXPECT_EQ(host.server().process().wait(), 0);
    EXPECT_THROW(stuck->answer(), Disconnected);
  }
}

TEST(State, SurvivesBeingKilledAndIsTidied) {
  Host host;
  const Credentials revoked = host.add_token("revoked");
  expect_served(host.address(), revoked);
  host.manage({"revoke-token", "revoked"});
  const std::vector<fs::path> drafts{host.state() / "modules/00.wasm.AbCdEf",
                                     host.state() / "code/00.so.AbCdEf"};
  for (const fs::path& draft : drafts) {
    write_file(draft, "half");
    fs::last_write_time(draft, fs::file_time_type::clock::now() - std::chrono::hours(2));
  }
  host.restart();
  for (const fs::path& draft : drafts) EXPECT_FALSE(fs::exists(draft));
  expect_served(host.address(), host.first());
  expect_refused(host.address(), revoked, "revoked");
  // Each token has its own code.
  EXPECT_EQ(std::distance(fs::directory_iterator(host.state() / "code"), {}), 2);
}

TEST(State, AFullDiskStopsOnlyNewCompiles) {
  const Words own_mounts{"unshare", "--map-root-user", "--mount"};
  const TemporaryFolder disk;
  Words trial = own_mounts;
  trial.insert(trial.end(), {"mount", "-t", "tmpfs", "none", disk.path()});
  if (run_process({trial}).status != 0) GTEST_SKIP() << "this user cannot mount a small disk";

  const Host prepared;
  ScriptedServer server(R"(mount -t tmpfs -o size=1m none "$1" && cp -r "$2/access" "$1" &&
      exec "$0" --listen 127.0.0.1:0 --state "$1" --place cpu --forecast off --log error)",
                        {disk.path(), prepared.state()}, own_mounts);
  const fs::path state =
      fmt::format("/proc/{}/root{}", server.talker->process().id(), disk.path().native());
  const Credentials& first = prepared.first();
  expect_served(server.address, first);

  EXPECT_FALSE(std::ofstream(state / "ballast") << std::string(2 << 20, 'x'));
  expect_served(server.address, first);
  RawDevice device(server.address, first);
  ASSERT_TRUE(device.greet(probe_module()).has_welcome());
  EXPECT_THAT(device.prepare(add_one).ready().error(), HasSubstr("cannot compile"));
  EXPECT_THAT(run_ferry({"serve", "--state", state, "add-token", "late"}).err,
              HasSubstr("No space left"));
  EXPECT_EQ(run_ferry({"serve", "--state", state, "list-tokens"}).out, "first\tboth\n");

  fs::remove(state / "ballast");
  await([&] {
    RawDevice again(server.address, first);
    return again.greet(probe_module()).has_welcome() &&
           again.prepare(add_one).ready().error().empty();
  });
}

TEST(State, TheModuleCacheIsBounded) {
  Host host({"--module-cache", "250K"});
  for (const char filler : {'a', 'b', 'c', 'd'}) {
    const std::string module(as_text(assemble(fmt::format(
        "(module (memory 2) (data (i32.const 0) \"{}\"))", std::string(100'000, filler)))));
    ASSERT_TRUE(RawDevice(host.address(), host.first()).greet(module).has_welcome());
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(host.state() / "modules"), {}), 2);
}

TEST(State, IsNotWhereCleanersOfCachesLook) {
  const TemporaryFolder home;
  const Finished finished = run_process(
      {.arguments = {command_path("ferry-serve"), "--init"},
       .environment = {"HOME=" + home.path().string(), "XDG_STATE_HOME=", "FERRY_STATE="}});
  EXPECT_TRUE(fs::exists(home / ".local/state/ferry/access/key.pem")) << finished.err;
}

TEST(State, IsNotSpoiledByRootNorUsedIfItCannotBeWritten) {
  const TemporaryFolder state;
  const bool is_root = ::geteuid() == 0;
  if (is_root) ASSERT_EQ(::chown(state.path().c_str(), 65534, 65534), 0);
  fs::permissions(state.path(), fs::perms::owner_write, fs::perm_options::remove);
  for (Words words : {Words{"serve", "--listen", "127.0.0.1:0"}, Words{"calibrate"}}) {
    words.insert(words.end(), {"--state", state.path()});
    const Finished finished = run_ferry(words);
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr(is_root ? "sudo -u '#65534'" : "read and write all of"));
  }
  EXPECT_TRUE(fs::is_empty(state.path()));
}

TEST(Config, AFileIsReadAsWindowsSavesItAndFlagsOverrideIt) {
  const auto file =
      scratch_file("serve.conf",
                   "\xEF\xBB\xBFmax_devices = 1  # one\r\n\r\nplace =\u00a0\"cpu\"\r\n"
                   "listen = \"127.0.0.1:1\"\r\ninsecure = false\r\n");
  const TestServer server({"--config", file});
  EXPECT_THAT(server.address(), Not(testing::EndsWith(":1")));
  RawDevice only(server.address());
  ASSERT_TRUE(only.greet(probe_module()).has_welcome());
  EXPECT_THAT(RawDevice(server.address()).greet(probe_module()).refusal(), HasSubstr("busy"));
}

TEST(Config, AMistakeIsNamed) {
  const auto complaint = [](const std::string& text) {
    const Finished finished =
        run_ferry({"serve", "--config", scratch_file("serve.conf", text), "list-tokens"});
    EXPECT_EQ(finished.status, 2) << text;
    return finished.err;
  };
  EXPECT_THAT(complaint("max-devises = 3\n"), HasSubstr("`max-devises` is not a setting"));
  EXPECT_THAT(complaint("[limits]\nmax-calls = 3\n"), HasSubstr("no sections"));
  EXPECT_THAT(complaint("max-calls = 0\n"), HasSubstr("--max-calls"));
  EXPECT_THAT(complaint("quota-memory = lots\n"), HasSubstr("--quota-memory"));
  EXPECT_THAT(complaint("listen = 7433\n"), HasSubstr("HOST:PORT"));
  EXPECT_THAT(complaint("quota-memory = 1.5G\n"), HasSubstr("1536M"));
  EXPECT_THAT(complaint("max-calls = 0x10\n"), HasSubstr("not a whole number"));
  EXPECT_THAT(complaint("state = ~/ferry\n"), HasSubstr("~ is not expanded"));
  EXPECT_THAT(complaint("init = true\n"), HasSubstr("init"));
  EXPECT_THAT(complaint(std::string("\xff\xfel\0o\0g\0", 8)), HasSubstr("UTF-8"));
  EXPECT_THAT(run_ferry({"serve", "--config", "no-such.conf"}).err, HasSubstr("no-such.conf"));
}

TEST(Config, TheShippedFileIsValid) {
  const TemporaryFolder state;
  const Finished finished = run_ferry({"serve", "--config", source_path("deploy/serve.conf"),
                                       "--state", state.path(), "list-tokens"});
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST(Log, EachEventIsOneLineOfJsonWithoutSecrets) {
  const Host prepared;
  const auto log = scratch_path("log");
  ScriptedServer server(R"(exec "$0" --listen 127.0.0.1:0 --state "$1" --place cpu --forecast off \
      --log-format json 2>"$2")",
                        {prepared.state(), log});
  std::string module(as_text(assemble("(module (func $aXbXXc (result i32) i32.const 1))")));
  module.replace(module.find("aXbXXc"), 6,
                 "a\nb\"\x1b"
                 "c");
  {
    RawDevice device(server.address, prepared.first());
    ASSERT_TRUE(device.greet(module).has_welcome());
    ASSERT_TRUE(device.prepare(0).has_ready());
  }
  ASSERT_TRUE(RawDevice(server.address).greet(module).has_refusal());
  server.talker->process().signal(SIGTERM);
  server.talker->process().wait();

  std::map<std::string, nlohmann::json> events;
  std::istringstream lines(read_text(log));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, Not(HasSubstr(prepared.first().token)));
    const auto event = nlohmann::json::parse(line);
    EXPECT_THAT(event.at("time").get<std::string>(), ContainsRegex("^[0-9-]{10}T[0-9:.]{12}Z$"));
    events[event.at("message")] = event;
  }
  EXPECT_EQ(events.at("serving").at("certificate"), prepared.first().fingerprints.at(0));
  EXPECT_EQ(events.at("device admitted").at("token"), "first");
  EXPECT_EQ(events.at("compiled").at("function"), "a\\x0ab\"\\x1bc");
  EXPECT_EQ(events.at("device refused").at("level"), "warning");
  EXPECT_TRUE(events.contains("stopped"));
}

TEST(Log, WhatAHelperPrintsIsJsonToo) {
  if (!fs::exists(private_path("ferry-predictor"))) GTEST_SKIP() << "built without LibTorch";
  const TemporaryFolder state;
  write_file(state / "forecast.model", "not a model");
  const auto log = scratch_file("log", "");
  const ScriptedServer server(R"(exec "$0" --listen 127.0.0.1:0 --state "$1" --place cpu \
      --log-format json 2>"$2")",
                              {state.path(), log});
  await([&] {
    return testing::Value(read_text(log), HasSubstr(R"("message":"ferry-predictor: starting)"));
  });
}

TEST(Log, AKilledWorkerIsAFailureButARevokedOneIsNot) {
  const Host prepared;
  const auto log = scratch_file("log", "");
  const ScriptedServer server(
      R"(exec "$0" --listen 127.0.0.1:0 --state "$1" --place cpu --forecast off 2>"$2")",
      {prepared.state(), log});
  const auto start_call = [&](RawDevice& device) {
    ASSERT_TRUE(device.greet(probe_module()).has_welcome());
    ASSERT_TRUE(device.prepare(add_one).has_ready());
    begin_stalled_call(device, add_one, {1});
  };
  const auto await_line = [&](const std::string& pattern) {
    await([&] { return testing::Value(read_text(log), ContainsRegex(pattern)); });
  };
  RawDevice revoked(server.address, prepared.add_token("pi"));
  start_call(revoked);
  prepared.manage({"revoke-token", "pi"});
  await_line("device left|worker ended");
  EXPECT_THAT(read_text(log), Not(HasSubstr("worker ended")));

  RawDevice killed(server.address, prepared.first());
  start_call(killed);
  const std::string text = read_text(log);
  ::kill(std::stoi(text.substr(text.rfind("worker=") + 7)), SIGKILL);
  await_line("worker ended.*when memory runs out");
}

}  // namespace
}  // namespace ferry::test
