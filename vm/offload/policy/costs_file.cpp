#include "vm/offload/policy/costs_file.hpp"

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace ferry {
namespace {

using nlohmann::json;

constexpr int version = 1;
constexpr size_t max_modules = 64;
constexpr size_t max_bytes = 64 << 20;
constexpr int max_depth = 16;

[[noreturn]] void refuse(const std::filesystem::path& path, std::string_view cause) {
  fail("{}: not a file of learned costs ({}); remove it, or give --costs another", path.string(),
       printable(cause));
}

/// The modules' entries, the one written last at the end.
json read_modules(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return json::array();
  const std::vector<uint8_t> text = read_file(path, max_bytes);
  if (as_text(text).find_first_not_of(" \t\r\n\xef\xbb\xbf") == std::string_view::npos) {
    return json::array();
  }
  json file = json::parse(text, [&](int depth, json::parse_event_t, json&) {
    if (depth > max_depth) refuse(path, "it nests too deep");
    return true;
  });
  if (file.at("version") != version) {
    refuse(path, fmt::format("its version is {}, not {}", file.at("version").dump(), version));
  }
  return file.at("modules").get<json::array_t>();
}

double amount(const json& number) { return std::clamp(number.get<double>(), 0.0, 1e12); }

template <size_t Count>
void read(const json& list, Recent<Count>& recent) {
  for (const json& number : list) recent.add(amount(number));
}

/// The oldest first.
template <size_t Count>
json written(const Recent<Count>& recent) {
  json list = json::array();
  for (size_t i = recent.count - recent.all().size(); i < recent.count; ++i) {
    list.push_back(recent.values[i % Count]);
  }
  return list;
}

History read_history(const json& entry) {
  History history;
  history.pace = amount(entry.at("pace"));
  history.code = {entry.value("native", false), entry.value("native_functions", 0U)};
  for (const json& fields : entry.at("kinds")) {
    History::Kind& kind = history.kinds[fields.at("kind").get<uint32_t>()];
    kind.experienced = fields.at("experienced").get<bool>();
    kind.longest_unfinished = amount(fields.value("longest_unfinished", json(0)));
    kind.on_opencl = fields.value("on_opencl", false);
    read(fields.at("local"), kind.local);
    read(fields.at("server"), kind.server);
    read(fields.at("trips"), kind.trips);
    read(fields.at("bytes"), kind.bytes);
    if (kind.trips.count == 0 || kind.bytes.count == 0) kind.server = {};
  }
  return history;
}

json written(uint32_t function, const History& history) {
  json kinds = json::array();
  for (const auto& [key, kind] : history.kinds) {
    kinds.push_back({{"kind", key},
                     {"experienced", kind.experienced},
                     {"longest_unfinished", kind.longest_unfinished},
                     {"on_opencl", kind.on_opencl},
                     {"local", written(kind.local)},
                     {"server", written(kind.server)},
                     {"trips", written(kind.trips)},
                     {"bytes", written(kind.bytes)}});
  }
  return {{"index", function},
          {"pace", history.pace},
          {"native", history.code.native},
          {"native_functions", history.code.native_functions},
          {"kinds", kinds}};
}

}  // namespace

LearnedCosts read_costs(const std::filesystem::path& path, const std::string& module_sha256) try {
  LearnedCosts costs;
  for (const json& module : read_modules(path)) {
    costs.device_pace = amount(module.at("device_pace"));
    if (module.at("sha256") != module_sha256) continue;
    for (const json& function : module.at("functions")) {
      costs.functions[function.at("index").get<uint32_t>()] = read_history(function);
    }
  }
  return costs;
} catch (const json::exception& error) {
  refuse(path, error.what());
}

void write_costs(const std::filesystem::path& path, const std::string& module_sha256,
                 const LearnedCosts& costs) try {
  json functions = json::array();
  for (const auto& [index, history] : costs.functions) functions.push_back(written(index, history));
  auto modules = read_modules(path).get<json::array_t>();
  std::erase_if(modules, [&](const json& module) { return module.at("sha256") == module_sha256; });
  if (modules.size() >= max_modules) modules.erase(modules.begin());
  modules.push_back(
      {{"sha256", module_sha256}, {"device_pace", costs.device_pace}, {"functions", functions}});
  replace_file(path, json{{"version", version}, {"modules", modules}}.dump() + "\n");
} catch (const json::exception& error) {
  refuse(path, error.what());
}

}  // namespace ferry
