// How `ferry run` comes by native code, and what it says when it does not.
#include <sched.h>

#include <future>

#include "common/base/sha256.hpp"
#include "tests/vm/supply/device.hpp"
#include "vm/pack/pack_cache.hpp"
#include "vm/supply/heat.hpp"

namespace ferry::test {
namespace {

using Tiers = Device;
using nlohmann::json;

TEST_F(Tiers, TheInterpreterTouchesNoCompilerAndNoCache) {
  set("FERRY_TIER", "native");
  const Run ran = run({"--tier", "interpreter"}, 100'000);
  EXPECT_EQ(ran.tier, json::parse(R"({"ran": "interpreter", "functions": 4, "native_functions": 0,
      "interpreted_functions": 2, "source": "", "reason": "the interpreter was chosen"})"));
  EXPECT_EQ(compiler_calls(), "");
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Tiers, WrongChoicesAreNamed) {
  EXPECT_EQ(run({"--tier", "jit"}).status, 2);
  EXPECT_EQ(run({"--tier", "interpreter", "--native", "file"}).status, 2);
  set("FERRY_TIER", "jit");
  EXPECT_THAT(run().err, HasSubstr("FERRY_TIER is \"jit\""));
}

TEST_F(Tiers, NativeWaitsForTheWholeModule) {
  set("FERRY_TIER", "native");
  const Run first = run();
  EXPECT_EQ(first.tier["ran"], "native");
  EXPECT_EQ(first.tier["native_functions"], 4);
  EXPECT_EQ(first.tier["source"], "compiler");
  EXPECT_EQ(run().tier["source"], "cache");
  EXPECT_TRUE(fs::is_empty(scratch));
}

TEST_F(Tiers, WithoutTheToolsAutoInterpretsAndNativeFails) {
  const auto expect_cause = [&](const char* cause) {
    const Run automatic = run();
    EXPECT_EQ(automatic.tier["ran"], "interpreter");
    EXPECT_THAT(automatic.tier["reason"], HasSubstr(cause));
    const Run native = run({"--tier", "native"});
    EXPECT_EQ(native.status, 1);
    EXPECT_THAT(native.err, HasSubstr(cause));
    EXPECT_THAT(ferry({"doctor"}).out,
                testing::ContainsRegex(std::string("note +native .*") + cause));
  };
  fs::create_directory(home / "bin");
  fs::copy(ferry_path, home / "bin");
  ferry_path = home / "bin/ferry";
  set("PATH", scratch);
  expect_cause("ferry-compile is neither");
  set("FERRY_CC", "absent");
  expect_cause("FERRY_CC names absent");
  set("FERRY_CC", "");
  expect_cause("no C compiler on PATH");
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Tiers, TheDoctorTriesTheCompilerAndTheCache) {
  fs::create_directory(home / "bin");
  for (const char* name : {"ferry", "ferry-compile"}) fs::copy(command_path(name), home / "bin");
  ferry_path = home / "bin/ferry";
  EXPECT_THAT(ferry({"doctor"}).out, testing::ContainsRegex("ok +native .*ok +cache"));
  use_compiler("echo no assembler >&2; exit 1");
  EXPECT_THAT(ferry({"doctor"}).out, testing::ContainsRegex("FAIL +native .*no assembler"));
}

TEST_F(Tiers, ShortRunsBecomeNativeAndLeaveUnusedCodeAlone) {
  const Run ran = run_until([](const json& tier) { return tier["ran"] == "native"; });
  EXPECT_EQ(ran.tier["native_functions"], 2);
  EXPECT_EQ(ran.tier["source"], "cache");
  compiler_calls();
  run({}, 100'000);
  EXPECT_EQ(compiler_calls(), "");
}

TEST_F(Tiers, ALaterRunWaitsForItsCompilerUnlessItIsStopped) {
  // A first run does not wait. The time limit and a signal end a later one's wait.
  use_stuck_compiler();
  EXPECT_EQ(run({}, 100'000).status, 0);

  const auto note_an_hour = [&] {
    const PackCodec codec(PackHeader::of(sha256(read_text(module)), {}));
    PackCache(cache, codec).write_note(Heat{{{0, std::chrono::hours(1)}}}.encode(codec));
  };
  note_an_hour();
  EXPECT_FALSE(run({"--timeout", "0.3"}).timed_out);
  const fs::path report = home / "report.json";
  const Command command =
      ferry_command({"run", "--report", report, "--invoke", "work", module, "1"});
  {
    note_an_hour();
    Process process(command);
    ASSERT_TRUE(eventually([&] { return fs::exists(report); }));
    process.signal(SIGTERM);
    EXPECT_EQ(process.wait(), 128 + SIGTERM);
  }

  // This compiler starts only once the program has ended.
  fs::remove(report);
  use_compiler(fmt::format("until [ -e {} ]; do sleep 0.01; done", report.native()));
  note_an_hour();
  EXPECT_EQ(run_process(command).out, "1000\n");
  EXPECT_EQ(run().tier["ran"], "native");
}

TEST_F(Tiers, ABrokenCompilerLeavesTheProgramAlone) {
  use_compiler("echo no assembler >&2; exit 1");
  const Run ran = run_until(
      [](const json& tier) {
        return tier["reason"].dump().find("no assembler") != std::string::npos;
      },
      500'000);
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(ran.err, "");
}

TEST_F(Tiers, CodeReachesTheProgramWithoutACache) {
  const auto expect_uncached = [&] {
    for (int i = 0; i < 2; ++i) EXPECT_EQ(run({"--tier", "native"}).tier["source"], "compiler");
    EXPECT_THAT(run().tier["reason"], HasSubstr("the cache is not used"));
  };
  set("FERRY_CACHE", module / "cache");
  expect_uncached();
  set("FERRY_CACHE", "");
  set("HOME", home / "missing");
  expect_uncached();
  EXPECT_FALSE(fs::exists(home / "missing"));
  fs::create_directory(cache);
  fs::permissions(cache, fs::perms::all);
  set("FERRY_CACHE", cache);
  expect_uncached();
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(Tiers, APackThatCannotGrowLosesNoCode) {
  // A limit on the size of files stands in for a full disk, and only this pack has reached it.
  constexpr rlim_t limit = 4 << 20;
  use_compiler("exit 1");
  run({"--tier", "native"});
  const fs::path pack = *fs::directory_iterator(cache / "native");
  fs::resize_file(pack, limit - 100);
  use_compiler("");
  Command command =
      ferry_command({"run", "--tier", "native", "--explain", "--invoke", "work", module, "1"});
  command.limits = {{RLIMIT_FSIZE, limit}};
  EXPECT_THAT(run_process(command).err, HasSubstr("Tier: native, with code from the compiler"));
  EXPECT_EQ(run({"--tier", "native"}).tier["source"], "compiler");
  EXPECT_EQ(run().tier["ran"], "native");
}

TEST_F(Tiers, ALimitedAddressSpaceGetsExplicitBounds) {
  Command command =
      ferry_command({"run", "--tier", "native", "--explain", "--invoke", "work", module, "1"});
  command.limits = {{RLIMIT_AS, rlim_t{2} << 30}};
  EXPECT_THAT(run_process(command).err, HasSubstr("Tier: native"));
  set("FERRY_BOUNDS", "explicit");
  EXPECT_EQ(run().tier["source"], "cache");
}

TEST_F(Tiers, OneOfSeveralRunsCompiles) {
  std::vector<std::future<Run>> runs(4);
  for (auto& one : runs)
    one = std::async(std::launch::async, [&] { return run({"--tier", "native"}); });
  std::multiset<std::string> sources;
  for (auto& one : runs) sources.insert(one.get().tier["source"].get<std::string>());
  EXPECT_EQ(sources.count("compiler"), 1);
  EXPECT_EQ(sources.count("cache"), 3);
}

TEST_F(Tiers, TheTimeLimitEndsTheWaitForCode) {
  use_stuck_compiler();
  const Run ran = run({"--tier", "native", "--timeout", "0.2"});
  EXPECT_EQ(ran.status, 134);
  EXPECT_THAT(ran.err, HasSubstr("time limit reached"));
}

TEST_F(Tiers, NothingOutlivesARun) {
  use_stuck_compiler();
  for (const auto& [tier, signal] :
       {std::pair("native", SIGTERM), {"auto", SIGINT}, {"auto", SIGKILL}}) {
    fs::remove(home / "ids");
    Process process(ferry_command({"run", "--tier", tier, "--invoke", "forever", module}));
    const std::vector<pid_t> ids = await_stuck_compiler();
    ASSERT_EQ(ids.size(), 3);
    const bool is_idle = ::sched_getscheduler(ids[1]) == SCHED_IDLE ||
                         ::getpriority(PRIO_PROCESS, ids[1]) > ::getpriority(PRIO_PROCESS, 0);
    EXPECT_EQ(is_idle, tier == std::string("auto"));
    process.signal(signal);
    EXPECT_EQ(process.wait(), 128 + signal);
    for (const pid_t id : ids) EXPECT_TRUE(eventually([&] { return has_ended(id); })) << signal;
    EXPECT_EQ(fs::is_empty(scratch), signal != SIGKILL);
  }

  const fs::path left = *fs::directory_iterator(scratch);
  fs::last_write_time(left, fs::last_write_time(left) - std::chrono::hours(1));
  use_compiler("");
  EXPECT_EQ(run({"--tier", "native"}).tier["ran"], "native");
  EXPECT_TRUE(fs::is_empty(scratch));
}

}  // namespace
}  // namespace ferry::test
