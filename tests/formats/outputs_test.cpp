// What scripts read from Ferry still has all that the first release gave.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "common/base/paths.hpp"
#include "tests/formats/samples.hpp"
#include "tests/server/status/browser.hpp"
#include "tests/support/eventually.hpp"

namespace ferry::test {
namespace {

using nlohmann::json;

/// Each field of `then` is in `now`, with a value of the same kind or null. Lists are judged by
/// their first items.
void expect_fields_of(const json& then, const json& now, const std::string& path = "") {
  if (then.is_null() || now.is_null()) return;
  ASSERT_STREQ(now.type_name(), then.type_name()) << path;
  if (then.is_array() && !then.empty() && !now.empty()) {
    expect_fields_of(then[0], now[0], path + "/0");
  }
  if (!then.is_object()) return;
  for (const auto& field : then.items()) {
    ASSERT_TRUE(now.contains(field.key())) << path << "/" << field.key();
    expect_fields_of(field.value(), now[field.key()], path + "/" + field.key());
  }
}

json sample_json(const char* name) { return json::parse(read_text(sample(name))); }

TEST(Version1, TheReportTheStatusAndTheMetricsKeepTheirFields) {
  Talker server({command_path("ferry-serve"), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0",
                 "--state", FERRY_TEST_STATE, "--place", "cpu", "--forecast", "ewma", "--log",
                 "warning"});
  std::string word;
  std::string address;
  std::string http;
  std::istringstream(server.line()) >> word >> word >> address;
  std::istringstream(server.line()) >> word >> word >> http;

  const auto report = scratch_path("report.json");
  run_ferry({"run", "--server", address, "--offload", "always", "--server-timeout", "60",
             "--report", report, sample("program.wasm")});
  EXPECT_EQ(read_report(report).functions.at(0).offloaded_calls, 1);
  expect_fields_of(sample_json("report.json"), json::parse(read_text(report)));

  ASSERT_TRUE(eventually(
      [&] { return fetch(http + "/metrics").body.find("ferry_cpu_load") != std::string::npos; }));
  expect_fields_of(sample_json("status.json"), json::parse(fetch(http + "/status.json").body));
  const std::string metrics = fetch(http + "/metrics").body;
  std::istringstream types(read_text(sample("metrics.txt")));
  for (std::string type; std::getline(types, type);) {
    EXPECT_THAT(metrics, testing::HasSubstr(type + "\n"));
  }
}

}  // namespace
}  // namespace ferry::test
