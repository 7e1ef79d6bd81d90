#include "server/sandbox/loop_analysis.hpp"

#include "common/protocol/profile/json_fields.hpp"
#include "common/protocol/wire.hpp"

namespace ferry::sandbox {
namespace {

constexpr size_t max_name_bytes = 80;
constexpr size_t max_reason_bytes = 400;
constexpr size_t max_obstacles = 256;
/// The scheduler multiplies counts by sizes, and its products must stay finite.
constexpr double max_feature = 1e30;

}  // namespace

std::string to_json(const KernelSource& source) {
  wire::Runs tables;
  wire::put_pages(source.tables, tables);
  std::vector<std::string> obstacles = source.obstacles;
  obstacles.resize(std::min(obstacles.size(), max_obstacles));
  const nlohmann::json json{{"text", source.text},
                            {"entries", source.entries},
                            {"obstacles", obstacles},
                            {"tables", std::vector(tables.begin(), tables.end())},
                            {"stack_size", source.stack_size},
                            {"call_depth", source.call_depth},
                            {"needs_f64", source.needs_f64},
                            {"uses_atomics", source.uses_atomics},
                            {"omits_code", source.omits_code}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

KernelSource parse_kernel_source(std::string_view text) try {
  const nlohmann::json json = nlohmann::json::parse(text);
  const JsonFields fields(json);
  const std::vector<uint32_t> tables = fields.numbers("tables", max_sync_pages);
  KernelSource source{json.at("text"),
                      fields.numbers("entries", 3),
                      fields.texts("obstacles", max_obstacles),
                      wire::get_page_set({tables.begin(), tables.end()}),
                      fields.number("stack_size").value_or(0),
                      fields.number("call_depth").value_or(0),
                      fields.flag("needs_f64"),
                      fields.flag("uses_atomics"),
                      fields.flag("omits_code")};
  for (std::string& reason : source.obstacles) {
    if (reason.empty()) fail("an obstacle has no reason");
    reason = printable(reason.substr(0, max_reason_bytes));
  }
  return source;
} catch (const std::exception& error) {
  fail("its analysis is malformed: {}", printable(fmt::format("{:.200}", error.what())));
}

KernelProfile parse_kernel_profile(std::string_view json) try {
  FunctionProfile body = parse_profile(json, nullptr).functions.at(0);
  body.name.resize(std::min(body.name.size(), max_name_bytes));
  for (double& count : body.features.counts) count = std::clamp(count, 0.0, max_feature);
  return KernelProfile(std::move(body));
} catch (const std::exception& error) {
  fail("its analysis is malformed: {}", error.what());
}

}  // namespace ferry::sandbox
