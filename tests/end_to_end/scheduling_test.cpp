// The scheduler in a real server, with PoCL standing in for GPUs.

#include <gmock/gmock.h>

#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/paths.hpp"
#include "tests/end_to_end/harness.hpp"
#include "tests/support/eventually.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

std::filesystem::path split_loops() {
  return compile(source_path("tests/end_to_end/split_loops.c"));
}

/// How many loops or shares each device got, for a reason that starts so.
std::map<std::string, uint64_t> loops_by_device(const Ran& ran, std::string_view basis = "") {
  std::map<std::string, uint64_t> loops;
  for (const FunctionReport& function : ran.report.functions) {
    for (const LoopChoice& choice : function.loops.choices) {
      if (choice.basis.starts_with(basis)) loops[choice.device] += choice.loops;
    }
  }
  return loops;
}

/// Under `--place auto` a loop does not wait for devices that are starting.
Ran run_once_placed(TestServer& server, const std::filesystem::path& module, const Words& arguments,
                    std::string_view basis) {
  Ran ran;
  eventually([&] {
    ran = run_always(server.address(), module, arguments, {"--only", "on_*", "--explain"});
    return !loops_by_device(ran, basis).empty();
  });
  return ran;
}

TEST(Scheduling, ASplitLoopsWritesAreMergedExactly) {
  const Variable two_devices("POCL_DEVICES", "pthread pthread");
  const Ran local = run_reported({"--offload", "never"}, split_loops());
  for (const bool with_threads : {true, false}) {
    const TemporaryFolder state;
    TestServer server({"--place", with_threads ? "auto" : "opencl", "--devices", "all", "--split",
                       "always", "--state", state.path()});
    run_once_placed(server, split_loops(), {}, "split");
    const Ran ran = run_once_placed(server, split_loops(), {}, "split");
    EXPECT_EQ(ran.out, local.out);
    EXPECT_EQ(ran.offloaded_calls(), 6);
    EXPECT_EQ(ran.fallbacks(), 0);
    uint64_t shares = 0;
    for (const auto& [device, count] : loops_by_device(ran, "split")) shares += count;
    EXPECT_GE(shares, 2 * 6);
    EXPECT_GE(loops_by_device(ran, "split").size(), 2);
    EXPECT_THAT(ran.err, HasSubstr("(split): predicted"));

    // In the first share, and in the last.
    for (const char* zero_at : {"0", "30010"}) {
      const Ran trapped =
          run_always(server.address(), split_loops(), {zero_at}, {"--only", "on_*"});
      EXPECT_EQ(trapped.status, 134);
      EXPECT_THAT(trapped.err, HasSubstr("integer divide by zero"));
    }
  }
}

TEST(Scheduling, ManyProgramsAreServedAtOnceAndTheirTimesAreKept) {
  const TemporaryFolder state;
  const Ran local = run_reported({"--offload", "never"}, split_loops());
  TestServer server({"--place", "opencl", "--state", state.path()});
  std::vector<std::future<Ran>> runs(6);
  for (std::future<Ran>& run : runs) {
    run = std::async(std::launch::async, [&, module = split_loops()] {
      return run_always(server.address(), module, {}, {"--only", "on_*"});
    });
  }
  for (std::future<Ran>& run : runs) {
    const Ran ran = run.get();
    EXPECT_EQ(ran.out, local.out);
    EXPECT_EQ(ran.fallbacks(), 0);
    EXPECT_EQ(ran["on_both"].loops.on_opencl, 6);
  }

  // Made-up times show that a new server reads what the old one wrote.
  const std::filesystem::path folder = state / "schedule/history";
  ASSERT_TRUE(eventually([&] { return exists(folder) && !is_empty(folder); }));
  server.process().signal(SIGTERM);
  server.process().wait();
  const TemporaryFolder copy;
  create_directories(copy / "schedule/history");
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    if (file.extension() != ".json") continue;
    nlohmann::json history = nlohmann::json::parse(read_text(file));
    for (nlohmann::json& samples : history.at("devices")) samples.at(0).at(2) = 1000;
    history.erase("sha256");
    write_file(copy / "schedule/history" / file.filename(), history.dump());
  }
  TestServer next({"--place", "opencl", "--state", copy.path()});
  const Ran ran = run_always(next.address(), split_loops(), {}, {"--only", "on_both"});
  EXPECT_GE(ran["on_both"].loops.choices.at(0).predicted_seconds, 1000);
}

TEST(Scheduling, ALoopThatIsTooLargeForTheDeviceStillRuns) {
  const Variable one_gibibyte("POCL_MEMORY_LIMIT", "1");
  TestServer server({"--place", "opencl"});
  const auto module = compile_text(R"(
    #include <stdio.h>
    #include <stdlib.h>
    void spread(char* bytes, int n) {
    #pragma omp parallel for
      for (int i = 0; i < n; i++) bytes[i << 20] = i;
    }
    int main(int argc, char** argv) {
      char* bytes = malloc(1100 << 20);
      spread(bytes, 1000 + argc);
      printf("%d\n", bytes[77 << 20]);
    })");
  const Ran ran = run_always(server.address(), module, {}, {"--only", "spread"});
  EXPECT_EQ(ran.out, "77\n");
  EXPECT_EQ(ran["spread"].offloaded_calls, 1);
  EXPECT_EQ(ran.fallbacks(), 0);
  EXPECT_THAT(ran["spread"].reason, HasSubstr("the device can hold"));
}

TEST(Calibration, ResumesTrainsAndGivesAServerItsModel) {
  const TemporaryFolder state;
  const auto calibrate = [&](const std::string& kernels) {
    return run_process({{command_path("ferry"), "calibrate", "--state", state.path(), "--devices",
                         "all", "--longest", "0.001", "--kernels", kernels}});
  };
  // Too few kernels to train on leave it unfinished, as an interruption would.
  const Finished first = calibrate("fill");
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.err, HasSubstr("training needs 6 kernels"));
  const std::string measured = read_text(state / "schedule/unfinished.csv");
  std::string more = measured;
  for (const std::string name : {"gather", "life", "cipher", "entropy"}) {
    std::string rows = measured.substr(measured.find('\n') + 1);
    for (size_t at = 0; (at = rows.find(",fill,")) != rows.npos;) rows.replace(at + 1, 4, name);
    more += rows;
  }
  write_file(state / "schedule/unfinished.csv", more);

  const Finished second = calibrate("fill,gather,life,cipher,entropy,threshold");
  ASSERT_EQ(second.status, 0) << second.err;
  EXPECT_THAT(second.err, HasSubstr("Resuming"));
  EXPECT_THAT(second.out, HasSubstr("18 samples of 6 kernels"));
  EXPECT_THAT(read_text(state / "schedule/measurements.csv"), testing::StartsWith(more));
  EXPECT_FALSE(exists(state / "schedule/unfinished.csv"));

  nlohmann::json model = nlohmann::json::parse(read_text(state / "schedule/model.json"));
  model.at("devices").at(1).at("run_prices").at(0) = 1e6;
  model.erase("sha256");
  write_file(state / "schedule/model.json", model.dump());
  TestServer server({"--place", "opencl", "--state", state.path()});
  const Ran ran = run_always(server.address(), split_loops(), {}, {"--only", "on_interleaved"});
  EXPECT_GE(ran["on_interleaved"].loops.choices.at(0).predicted_seconds, 100);
}

}  // namespace
}  // namespace ferry::test
