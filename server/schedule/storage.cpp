// Models and histories as JSON.
#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/sha256.hpp"
#include "embedded/shipped_model_json.hpp"
#include "server/schedule/loop_history.hpp"
#include "server/schedule/model.hpp"

namespace ferry::schedule {

/// Floats keep the trees' numbers short.
using Json =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, float>;

namespace {

constexpr int model_version = 1;
constexpr int history_version = 1;

/// A leaf is its value, and any other node [input, value, below, above].
Json write_forest(const Forest& forest) {
  Json trees = Json::array();
  for (const Forest::Tree& tree : forest.trees) {
    Json& nodes = trees.emplace_back();
    for (const Forest::Node& node : tree) {
      nodes.push_back(node.input < 0 ? Json(node.value)
                                     : Json{node.input, node.value, node.below, node.above});
    }
  }
  return trees;
}

Forest read_forest(const Json& trees) {
  Forest forest;
  for (const Json& nodes : trees) {
    Forest::Tree& tree = forest.trees.emplace_back();
    for (const Json& node : nodes) {
      if (node.is_number()) {
        tree.push_back({.value = node});
        continue;
      }
      const Forest::Node split{node.at(0), node.at(1), node.at(2), node.at(3)};
      if (static_cast<size_t>(split.input) >= input_names.size() ||
          std::min(split.below, split.above) <= tree.size() ||
          std::max(split.below, split.above) >= nodes.size()) {
        fail("a tree is malformed");
      }
      tree.push_back(split);
    }
    if (tree.empty()) fail("a tree is empty");
  }
  return forest;
}

double positive(const Json& number) {
  const double value = number;
  if (!(value > 0 && value < 1e30)) fail("{} is not a positive number", value);
  return value;
}

TimeModel read_prices(const Json& prices) {
  TimeModel model;
  for (size_t term = 0; term < term_names.size(); ++term) {
    if (term == 0 || prices.at(term) != 0) model.prices[term] = positive(prices.at(term));
  }
  return model;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string dump_with_checksum(Json json) {
  json["sha256"] = sha256(dump(json));
  return dump(json);
}

/// A damaged number is still a number. The field is optional, and is of all the other fields.
void verify_checksum(Json json) {
  if (!json.contains("sha256")) return;
  const Json checksum = json["sha256"];
  json.erase("sha256");
  if (checksum != sha256(dump(json))) fail("it is damaged: its checksum does not match");
}

}  // namespace

std::string to_json(const Model& model) {
  Json json = {{"version", model_version}, {"inputs", input_names}, {"terms", term_names}};
  for (const ProcessorModel& entry : model.processors) {
    json["devices"].push_back({{"name", entry.processor.name},
                               {"gpu", entry.processor.is_gpu},
                               {"units", entry.processor.units},
                               {"run_prices", entry.run.prices},
                               {"total_prices", entry.total.prices},
                               {"seconds_per_byte", entry.seconds_per_byte},
                               {"score_time", write_forest(entry.score[0])},
                               {"score_energy", write_forest(entry.score[1])}});
  }
  return dump_with_checksum(std::move(json));
}

Model parse_model(std::string_view text) try {
  const Json json = Json::parse(text);
  if (json.at("version") != model_version || json.at("inputs") != Json(input_names) ||
      json.at("terms") != Json(term_names)) {
    fail("it is from another version of Ferry");
  }
  Model model;
  for (const Json& entry : json.at("devices")) {
    const auto units = static_cast<uint32_t>(std::clamp(positive(entry.at("units")), 1.0, 1e6));
    model.processors.push_back(
        {{entry.at("name"), entry.at("gpu"), units},
         read_prices(entry.at("run_prices")),
         read_prices(entry.at("total_prices")),
         positive(entry.at("seconds_per_byte")),
         {read_forest(entry.at("score_time")), read_forest(entry.at("score_energy"))}});
  }
  if (model.processors.size() < 2) fail("it has fewer than two devices");
  verify_checksum(json);
  return model;
} catch (const Json::exception& error) {
  fail("{}", error.what());
}

Model shipped_model() { return parse_model(embedded::shipped_model_json); }

std::string to_json(const LoopHistory& history) {
  Json json = {{"version", history_version}, {"devices", Json::object()}};
  for (const auto& [processor, samples] : history.samples) {
    for (const Sample& sample : samples) {
      json["devices"][processor].push_back(
          Json{sample.iterations, sample.operations, sample.seconds, sample.runs});
    }
  }
  return dump_with_checksum(std::move(json));
}

LoopHistory parse_history(std::string_view text) try {
  const Json json = Json::parse(text);
  LoopHistory history;
  if (json.at("version") != history_version) return history;
  verify_checksum(json);
  for (const auto& [processor, samples] : json.at("devices").items()) {
    if (samples.size() > LoopHistory::max_samples) return {};
    for (const Json& sample : samples) {
      history.samples[processor].push_back(
          {positive(sample.at(0)), positive(sample.at(1)), positive(sample.at(2)), sample.at(3)});
    }
  }
  return history;
} catch (const std::exception&) {
  return {};
}

}  // namespace ferry::schedule
