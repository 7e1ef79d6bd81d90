// What users keep from the first release opens whole.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "common/base/paths.hpp"
#include "common/base/sha256.hpp"
#include "server/schedule/loop_history.hpp"
#include "server/schedule/measurements.hpp"
#include "server/schedule/model.hpp"
#include "tests/end_to_end/raw_device.hpp"
#include "tests/formats/samples.hpp"
#include "vm/offload/policy/costs_file.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

void expect_offloads(const fs::path& module) {
  const TestServer server;
  const Ran ran = run_always(server.address(), module);
  EXPECT_EQ(ran.out, sample_output);
  EXPECT_EQ(ran.err, "");
  for (const char* function : {"stir", "add_squares", "count_odd"}) {
    EXPECT_EQ(ran[function].offloaded_calls, 1) << ran[function].reason;
  }
  EXPECT_EQ(ran.offloaded_calls(), 3);
  EXPECT_EQ(ran.fallbacks(), 0);
}

TEST(Version1, AModuleRunsAloneAndOffloads) {
  EXPECT_EQ(run_reported({"--offload", "never"}, sample("program.wasm")).out, sample_output);
  expect_offloads(sample("program.wasm"));
}

TEST(Version1, AnObjectFileLinksWithItsFacts) {
  const fs::path module = compile(sample("program.c"), {"-fopenmp", sample("library.o")});
  expect_offloads(module);
  const json profile = json::parse(run_ferry({"profile", "--json", module}).out);
  std::map<std::string, json> functions;
  for (const json& function : profile.at("functions")) functions[function.at("name")] = function;
  EXPECT_EQ(functions.at("stir").at("file"), "library.c");
  EXPECT_EQ(functions.at("stir").at("/context/constant_pool/0/dimensions"_json_pointer),
            json::array({256}));
  EXPECT_EQ(functions.at("reveal").at("offloadable"), false);
}

TEST(Version1, AnObjectFileKeepsEachThreadsStateApart) {
  const fs::path module = compile_text(R"(
    #include <stdio.h>
    int count_apart(int threads), count_emulated(void);
    int main(void) { printf("%d ", count_apart(4)), printf("%d", count_emulated()); })",
                                       {sample("state.o")});
  EXPECT_EQ(run_reported({"--offload", "never"}, module).out, "4 5");
  const TestServer server;
  const Ran ran = run_always(server.address(), module, {}, {"--only", "count_apart"});
  EXPECT_EQ(ran.out, "4 5");
  EXPECT_EQ(ran.offloaded_calls(), 1);
  EXPECT_EQ(ran.fallbacks(), 0);
}

TEST(Version1, AnObjectFileThatHasSuchStateIsRefusedWithPthreads) {
  const fs::path source = scratch_file("mixed.c", R"(
    #include <threads.h>
    int count_apart(int threads);
    static int count(void* unused) { return count_apart(2); }
    int main(void) { thrd_t thread; return thrd_create(&thread, count, 0); })");
  const Finished linked =
      run_ferry({"cc", source, sample("state.o"), "-o", scratch_path("a.wasm")});
  EXPECT_EQ(linked.status, 1);
  EXPECT_THAT(linked.err, testing::HasSubstr("compile its object or library again"));
}

TEST(Version1, AStaticLibraryOfCppLinksBesideTodaysMutexAndExceptions) {
  const fs::path library = scratch_path("libclasses.a");
  output_of({"llvm-ar-22", "rcs", library, sample("classes.o")});
  const fs::path source = scratch_file("today.cpp", R"(
    #include <iostream>
    #include <memory>
    #include <mutex>
    std::shared_ptr<std::string> add_to_total(int number);
    bool can_open(const std::string& path);
    int main() {
      std::mutex mutex;
      const std::lock_guard lock(mutex);
      add_to_total(20);
      std::cout << *add_to_total(22) << can_open("absent") << mutex.try_lock();
      try { std::string().at(1); } catch (const std::out_of_range&) { std::cout << " caught"; }
      add_to_total(-1);
    })");
  const Ran ran = run_reported({"--tier", "interpreter"}, compile(source, {"-O0", library}));
  EXPECT_EQ(ran.out, "4200 caught");
  EXPECT_THAT(ran.err, testing::HasSubstr("to catch it: std::out_of_range: negative\n"));
}

TEST(Version1, LearnedCosts) {
  const LearnedCosts costs =
      read_costs(sample("costs.json"), sha256(read_text(sample("program.wasm"))));
  const json stored = json::parse(read_text(sample("costs.json"))).at("modules").at(0);
  EXPECT_EQ(costs.device_pace, stored.at("device_pace"));
  ASSERT_EQ(costs.functions.size(), stored.at("functions").size());
  ASSERT_FALSE(costs.functions.empty());
  for (const json& function : stored.at("functions")) {
    EXPECT_EQ(costs.functions.at(function.at("index")).kinds.size(), function.at("kinds").size());
  }
}

TEST(Version1, ATokenAdmitsWithItsQuotas) {
  const TemporaryFolder state;
  ASSERT_EQ(run_ferry({"serve", "--state", state.path(), "--init"}).status, 0);
  fs::copy_file(sample("token.json"), state / "access/tokens/sample.json");
  EXPECT_THAT(run_ferry({"serve", "--state", state.path(), "list-tokens"}).out,
              testing::HasSubstr("sample\tboth memory=536870912 call-seconds=60 calls=2 compiles=1 "
                                 "programs=3\n"));
  const TestServer server({"--place", "cpu", "--forecast", "off", "--state", state.path()});
  RawDevice device(server.address(), {"sample.21e32348def5624dee1fd73a3317475acbc51c97dd2fc982",
                                      {},
                                      state / "access/certificate.pem"});
  EXPECT_TRUE(device.greet(read_text(sample("program.wasm"))).has_welcome());
}

TEST(Version1, AConfigurationWithEverySetting) {
  const TemporaryFolder state;
  const Finished finished = run_ferry(
      {"serve", "--config", sample("serve.conf"), "--state", state.path(), "list-tokens"});
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST(Version1, ATreNetModelForecastsAsItDid) {
  if (!fs::exists(command_path("ferry-predict"))) GTEST_SKIP() << "this build has no LibTorch";
  const Finished finished = run_ferry(
      {"predict", "forecast", sample("load.csv"), "--model", sample("trenet.model"), "--json"});
  ASSERT_EQ(finished.status, 0) << finished.err;
  const json now = json::parse(finished.out).at("forecasts").at(0);
  const json then = json::parse(read_text(sample("forecast.json"))).at("forecasts").at(0);
  for (const char* figure : {"mean", "slope"}) {
    EXPECT_NEAR(now.at(figure).get<double>(), then.at(figure).get<double>(), 1e-3) << figure;
  }
}

/// `now` was written from what was read of `then`, and may only have gained fields.
void expect_nothing_lost(const std::string& then, const std::string& now) {
  for (const json& change : json::diff(json::parse(then), json::parse(now))) {
    EXPECT_TRUE(change.at("op") == "add" || change.at("path") == "/version") << change;
  }
}

TEST(Version1, AnEmbeddedProfile) {
  expect_nothing_lost(read_text(sample("profile.json")),
                      run_ferry({"profile", "--json", sample("program.wasm")}).out);
}

TEST(Version1, ACalibrationsModel) {
  const std::string text = read_text(sample("model.json"));
  expect_nothing_lost(text, to_json(schedule::parse_model(text)));
}

TEST(Version1, ALoopsHistory) {
  const std::string text = read_text(sample("history.json"));
  expect_nothing_lost(text, to_json(schedule::parse_history(text)));
}

TEST(Version1, ACalibrationsMeasurements) {
  const std::string text = read_text(sample("measurements.csv"));
  std::string again = schedule::measurements_header();
  for (const schedule::Measurement& row : schedule::parse_measurements(text)) again += to_csv(row);
  EXPECT_EQ(again, text);
}

}  // namespace
}  // namespace ferry::test
