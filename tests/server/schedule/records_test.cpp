// Energy accounts, and the files that the scheduler reads.

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "server/schedule/energy.hpp"
#include "server/schedule/loop_history.hpp"
#include "server/schedule/measurements.hpp"
#include "server/schedule/model.hpp"

namespace ferry::schedule {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(Energy, WithoutACounterItIsAnEstimate) {
  EnergyAccount account({10, 100});
  account.update(5, 0, std::nullopt);
  account.update(8, 2, std::nullopt);
  EXPECT_EQ(account.joules(), 3 * 10 + 2 * 90);
  EXPECT_FALSE(account.is_measured());
}

TEST(Energy, ACounterTeachesTheWatts) {
  EnergyAccount account({10, 100});
  double busy = 0;
  for (int second = 0; second <= 60; ++second) {
    busy += second % 3 / 2.0;
    account.update(second, busy, 5000 + 70 * second + 400 * busy);
  }
  EXPECT_TRUE(account.is_measured());
  EXPECT_NEAR(account.joules(), 70 * 60 + 400 * busy, 1e-6);
  EXPECT_NEAR(account.watts().idle, 70, 1);
  EXPECT_NEAR(account.watts().busy, 470, 1);
}

TEST(Energy, RaplCountsEachPackageOnceAndSurvivesWrapping) {
  const TemporaryFolder powercap;
  EXPECT_FALSE(rapl_counter(powercap.path()));
  const auto set = [&](const std::string& zone, const char* name, int microjoules) {
    std::filesystem::create_directories(powercap / zone);
    write_file(powercap / zone / "name", name);
    write_file(powercap / zone / "max_energy_range_uj", "9000000\n");
    write_file(powercap / zone / "energy_uj", std::to_string(microjoules));
  };
  const auto set_all = [&](int first, int second) {
    set("intel-rapl:0", "package-0\n", first);
    set("intel-rapl:0:0", "core\n", first);
    set("intel-rapl-mmio:0", "package-0\n", first);
    set("intel-rapl:1", "package-1\n", second);
  };
  set_all(1'000'000, 8'000'000);
  const EnergyCounter counter = rapl_counter(powercap.path());
  set_all(4'000'000, 1'000'000);
  EXPECT_EQ(counter(), 5);
}

TEST(LoopHistory, KeepsTwelveSizesAndForgivesAColdStartAndACrowd) {
  LoopHistory history;
  history.add("gpu", {100, 100, 9});
  history.add("gpu", {100, 100, 2});
  history.add("gpu", {100, 100, 50}, true);
  EXPECT_EQ(history.nearest("gpu", {100, 100})->seconds, 2);
  for (double size = 1; size < 1e9; size *= 2) history.add("gpu", {size, size, 1});
  EXPECT_EQ(history.of("gpu").size(), LoopHistory::max_samples);
  EXPECT_EQ(history.nearest("threads", {}), nullptr);
}

TEST(LoopHistory, AveragesNoiseAndFollowsAChange) {
  LoopHistory history;
  for (int run = 0; run < 40; ++run) history.add("gpu", {1, 1, run % 2 == 0 ? 0.95 : 1.05});
  EXPECT_NEAR(history.of("gpu")[0].seconds, 1, 0.005);
  for (int run = 0; run < 4; ++run) history.add("gpu", {1, 1, 2});
  EXPECT_GT(history.of("gpu")[0].seconds, 1.6);
}

TEST(LoopHistory, ADamagedFileTeachesNothing) {
  for (const char* text : {"", "[]", R"({"version":2,"devices":{"a":[[1,1,1,1]]}})",
                           R"({"version":1,"devices":{"a":[[1,1,-1,1]]}})"}) {
    EXPECT_TRUE(parse_history(text).samples.empty()) << text;
  }
}

TEST(LoopHistory, AChangedDigitIsNoticed) {
  LoopHistory history;
  history.add("gpu", {1000, 3000, 0.1234567});
  const std::string json = to_json(history);
  EXPECT_EQ(parse_history(json).of("gpu").size(), 1);
  EXPECT_TRUE(parse_history(replaced(json, "3000.0", "7000.0")).samples.empty());
}

TEST(Model, ReadsWhatItWroteAndRefusesTheRest) {
  Model model{{{{"a", false, 2}, {{1}}, {{1, 2}}, 1}, {{"b", true, 2}, {{1}}, {{1}}, 1}}};
  model.processors[1].score[0].trees = {{{3, 0.5, 1, 2}, {.value = -1}, {.value = 2}}};
  const std::string json = to_json(model);
  EXPECT_EQ(to_json(parse_model(json)), json);
  EXPECT_EQ(parse_model("\xEF\xBB\xBF" + json).processors[1].score[0]({0, 0, 0, 1}), 2);
  for (const char* node : {"[3,0.5,0,2]", "[3,0.5,1,3]", "[99,0.5,1,2]", "[3]"}) {
    EXPECT_THROW(parse_model(replaced(json, "[3,0.5,1,2]", node)), Error) << node;
  }
  EXPECT_THAT([&] { parse_model(replaced(json, "\"version\":1", "\"version\":2")); },
              ThrowsMessage<Error>(HasSubstr("another version")));
  EXPECT_THAT([&] { parse_model(replaced(json, "[3,0.5,1,2]", "[3,0.7,1,2]")); },
              ThrowsMessage<Error>(HasSubstr("damaged")));
  EXPECT_NO_THROW(parse_model(to_json(shipped_model())));
}

TEST(Measurements, ReadAsSpreadsheetsSaveThem) {
  const Measurement row{
      .kernel = "blur", .processor = {"A GPU, rev 2", true, 8}, .run_seconds = 0.25, .joules = 1.5};
  const std::string csv = measurements_header() + to_csv(row);
  for (const std::string& text :
       {csv, "\xEF\xBB\xBF" + csv, replaced(csv, "\n", "\r\n\r\n"), replaced(csv, "\n", "\r"),
        replaced(csv, ",", "\t"), replaced(replaced(csv, ",", ";"), ".", ","),
        replaced(csv, ",", "\", \""), csv + ",,,\n", replaced(csv, "kernel", "Kernel"),
        "note," + measurements_header() + "," + to_csv(row)}) {
    const std::vector<Measurement> rows = parse_measurements(text);
    ASSERT_EQ(rows.size(), 1) << text;
    EXPECT_EQ(to_csv(rows[0]), to_csv(row));
  }
  EXPECT_THAT([&] { parse_measurements(replaced(csv, "0.25", "nan")); },
              ThrowsMessage<Error>(HasSubstr("line 2: run_seconds")));
  EXPECT_THAT([&] { parse_measurements(replaced(csv, ",8,", ",1.024,")); },
              ThrowsMessage<Error>(HasSubstr("not a whole number")));
  EXPECT_THAT([&] { parse_measurements(replaced(replaced(csv, ",", ";"), "1.5", "1,500")); },
              ThrowsMessage<Error>(HasSubstr("separators of thousands")));
  EXPECT_THAT([&] { parse_measurements(replaced(csv, "joules", "watts")); },
              ThrowsMessage<Error>(HasSubstr("joules")));
}

}  // namespace
}  // namespace ferry::schedule
