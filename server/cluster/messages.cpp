#include "server/cluster/messages.hpp"

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/protocol/address.hpp"
#include "common/wasm/module.hpp"
#include "server/cluster/estimator.hpp"

namespace ferry::cluster {
namespace {

using nlohmann::json;

constexpr int version = 1;
constexpr size_t max_address_bytes = 262;

json describe(const NodeReport& report) {
  const NodeLoad& load = report.load;
  return {{"kind", "node"},
          {"address", report.address},
          {"instance", report.instance},
          {"cores", load.cores},
          {"speed", load.speed},
          {"forecast", report.forecast},
          {"outside_load", load.outside_load},
          {"draining", load.draining},
          {"running", load.running},
          {"waiting", load.waiting},
          {"expected", load.expected},
          {"backlog", load.backlog},
          {"wait", load.wait},
          {"code", load.code}};
}

json describe(const Announcement& job) {
  return {{"kind", "job"}, {"work", job.work}, {"seconds", job.seconds}};
}

double number(const json& object, const char* name, double low = 0, double high = 1e9) {
  const double value = object.at(name);
  if (value < low || value > high) fail("{} is out of range", name);
  return value;
}

NodeReport read_report(const json& object) {
  NodeReport report{object.at("address"), number(object, "forecast"), {}};
  Address::parse(report.address);
  if (report.address.size() > max_address_bytes || printable(report.address) != report.address) {
    fail("that is no host's name");
  }
  report.instance = object.value("instance", 0U);
  NodeLoad& load = report.load;
  load.id = stable_hash(report.address);
  load.cores = static_cast<unsigned>(number(object, "cores", 1, 65536));
  load.speed = number(object, "speed", 1e-3, 1e3);
  load.outside_load = number(object, "outside_load");
  load.draining = object.at("draining");
  load.running = static_cast<unsigned>(number(object, "running"));
  load.waiting = static_cast<unsigned>(number(object, "waiting"));
  load.expected = static_cast<unsigned>(number(object, "expected"));
  load.backlog = number(object, "backlog");
  load.wait = number(object, "wait");
  object.at("code").get_to(load.code);
  return report;
}

}  // namespace

std::string encode(const Message& message) {
  json object = std::visit([](const auto& content) { return describe(content); }, message);
  object["version"] = version;
  return object.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<Message> decode(std::string_view text) try {
  if (text.size() > max_message_bytes) return std::nullopt;
  const json object = json::parse(text);
  if (object.at("version") != version) return std::nullopt;
  if (object.at("kind") == "node") return read_report(object);
  if (object.at("kind") != "job") return std::nullopt;
  return Announcement{number(object, "work", 0, Estimator::max_work),
                      number(object, "seconds", 0, Estimator::max_work)};
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace ferry::cluster
