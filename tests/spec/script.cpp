// Reads the scripts of the WebAssembly test suite, by way of wabt's wast2json.
#include "tests/spec/script.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "tests/support/tools.hpp"

namespace ferry::spec {
namespace {

using Json = nlohmann::json;
using Kind = ScriptCommand::Kind;

/// `type` is such as "i8" or "f64".
void set_lane(ScriptValue& result, const std::string& type, size_t lane, const std::string& text) {
  const size_t width = std::stoul(type.substr(1));
  uint64_t mask = UINT64_MAX >> (64 - width);
  uint64_t bits = 0;
  if (text.starts_with("nan:")) {
    bits = width == 32 ? 0x7fc0'0000 : 0x7ff8'0000'0000'0000;
    mask = text == "nan:canonical" ? mask >> 1 : bits;
  } else {
    bits = std::stoull(text) & mask;
  }
  const auto half = lane * width < 64 ? &Value::low : &Value::high;
  result.value.*half |= bits << (lane * width % 64);
  result.mask.*half |= mask << (lane * width % 64);
}

ScriptValue read_value(const Json& json) {
  static const std::map<std::string, ValueType> types = {
      {"i32", ValueType::i32},         {"i64", ValueType::i64},
      {"f32", ValueType::f32},         {"f64", ValueType::f64},
      {"funcref", ValueType::funcref}, {"externref", ValueType::externref},
      {"v128", ValueType::v128}};
  ScriptValue result;
  result.type = types.at(json.at("type"));
  const Json& value = json.at("value");
  if (result.type == ValueType::v128) {
    for (size_t i = 0; i < value.size(); ++i) set_lane(result, json.at("lane_type"), i, value[i]);
  } else if (is_reference(result.type)) {
    result.value.low = value == "null" ? 0 : std::stoull(value.get<std::string>()) + 1;
    result.mask.low = UINT64_MAX;
  } else {
    set_lane(result, json.at("type"), 0, value);
  }
  return result;
}

Action read_action(const Json& json) {
  Action action{json.at("type") == "get", json.value("module", ""), json.at("field"), {}};
  for (const Json& argument : json.value("args", Json::array())) {
    action.arguments.push_back(read_value(argument).value);
  }
  return action;
}

}  // namespace

std::vector<std::filesystem::path> find_scripts(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> scripts;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".wast") scripts.push_back(entry.path());
  }
  std::ranges::sort(scripts);
  return scripts;
}

std::vector<ScriptCommand> read_script(const std::filesystem::path& path) {
  static const std::map<std::string, Kind> kinds = {
      {"module", Kind::module},
      {"register", Kind::register_module},
      {"action", Kind::action},
      {"assert_return", Kind::assert_return},
      {"assert_trap", Kind::assert_trap},
      {"assert_exhaustion", Kind::assert_exhaustion},
      {"assert_exception", Kind::assert_exception},
      {"assert_invalid", Kind::assert_refused},
      {"assert_malformed", Kind::assert_refused},
      {"assert_unlinkable", Kind::assert_unlinkable},
      {"assert_uninstantiable", Kind::assert_uninstantiable}};
  const TemporaryFolder scratch;
  std::filesystem::path converted = std::filesystem::path(path).replace_extension(".json");
  if (!std::filesystem::exists(converted)) {
    converted = scratch / "script.json";
    test::output_of({"wast2json", path, "-o", converted});
  }
  const std::filesystem::path folder = converted.parent_path();
  const Json script = Json::parse(read_text(converted));

  std::vector<ScriptCommand> commands;
  for (const Json& json : script.at("commands")) {
    if (json.value("module_type", "") == "text") continue;
    ScriptCommand& command = commands.emplace_back();
    command.kind = kinds.at(json.at("type"));
    command.line = json.at("line");
    command.name = json.value("name", "");
    command.text = json.value("text", json.value("as", ""));
    if (json.contains("filename")) {
      command.bytes = read_file(folder / json["filename"].get<std::string>());
    }
    if (json.contains("action")) command.action = read_action(json["action"]);
    if (command.kind == Kind::assert_return) {
      for (const Json& value : json.at("expected")) command.expected.push_back(read_value(value));
    }
  }
  return commands;
}

std::string mismatch(std::span<const ScriptValue> expected, std::span<const Value> results) {
  if (expected.size() != results.size()) {
    return fmt::format("{} results, not {}", results.size(), expected.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (expected[i].matches(results[i])) continue;
    return fmt::format("result {} is {:016x}{:016x}, not {:016x}{:016x}", i, results[i].high,
                       results[i].low, expected[i].value.high, expected[i].value.low);
  }
  return {};
}

}  // namespace ferry::spec
