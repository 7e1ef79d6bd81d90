// /status.json.
#include <nlohmann/json.hpp>

#include "server/status/formats.hpp"

namespace ferry::status {
namespace {

using nlohmann::json;

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json or_null(const std::optional<double>& number) { return number ? json(*number) : json(); }

json describe(const Calls& calls) {
  return {{"done", calls.done},
          {"trapped", calls.trapped},
          {"host_call", calls.host_call},
          {"abandoned", calls.abandoned},
          {"busy", calls.busy},
          {"seconds", calls.seconds},
          {"bytes_received", calls.bytes_received},
          {"bytes_sent", calls.bytes_sent}};
}

json describe(const Device& device) {
  return {{"peer", device.peer},       {"name", device.name},
          {"module", device.module},   {"connected_seconds", device.connected_seconds},
          {"in_call", device.in_call}, {"calls", describe(device.calls)}};
}

json describe(const Processor& processor) {
  return {{"name", processor.name},
          {"gpu", processor.gpu},
          {"loops", processor.loops},
          {"busy_seconds", processor.busy_seconds},
          {"queued", processor.queued},
          {"joules", or_null(processor.joules)},
          {"energy_measured", processor.energy_measured}};
}

json describe(const Choice& choice) {
  return {{"loop", choice.loop},
          {"iterations", choice.iterations},
          {"device", choice.device},
          {"basis", choice.basis},
          {"waited_seconds", choice.waited_seconds},
          {"predicted_seconds", choice.predicted_seconds},
          {"actual_seconds", choice.actual_seconds}};
}

json describe(const ForecastStatus::Point& point) {
  return {{"time", point.time},
          {"load", point.load},
          {"actual_mean", point.actual_mean},
          {"forecast_mean", or_null(point.forecast_mean)}};
}

json describe(const Node& node) {
  return {{"address", node.address},   {"self", node.self},
          {"draining", node.draining}, {"cores", node.cores},
          {"speed", node.speed},       {"running", node.running},
          {"waiting", node.waiting},   {"backlog_seconds", node.backlog_seconds},
          {"forecast", node.forecast}};
}

template <typename Item>
json describe_each(const std::vector<Item>& items) {
  json list = json::array();
  for (const Item& item : items) list.push_back(describe(item));
  return list;
}

json describe_devices(const Hosting& hosting, const Viewer& viewer) {
  std::vector<Device> shown;
  std::ranges::copy_if(hosting.devices, std::back_inserter(shown), [&](const Device& device) {
    return viewer.sees_all || device.name == viewer.token;
  });
  std::vector<Device> busiest(std::min(shown.size(), max_listed_devices));
  std::ranges::partial_sort_copy(shown, busiest, [](const Device& a, const Device& b) {
    return a.calls.seconds > b.calls.seconds;
  });
  return {{"connected", hosting.devices.size()},
          {"in_call", std::ranges::count(hosting.devices, true, &Device::in_call)},
          {"admitted", hosting.devices_admitted},
          {"refused", hosting.devices_refused},
          {"workers_failed", hosting.workers_failed},
          {"own_only", !viewer.sees_all},
          {"list", describe_each(busiest)}};
}

json describe(const Scheduling& scheduling, const Viewer& viewer) {
  return {{"problem", scheduling.problem},
          {"objective", scheduling.objective},
          {"model", scheduling.model},
          {"processors", describe_each(scheduling.processors)},
          {"choices", viewer.sees_all ? describe_each(scheduling.choices) : json::array()}};
}

json describe(const ForecastStatus& forecast) {
  return {{"method", forecast.method},
          {"cores", forecast.cores},
          {"load", forecast.load},
          {"mean", forecast.mean},
          {"slope", forecast.slope},
          {"horizon_seconds", forecast.horizon_seconds},
          {"trenet_error", or_null(forecast.trenet_error)},
          {"ewma_error", or_null(forecast.ewma_error)},
          {"predictor", forecast.predictor},
          {"process_id", forecast.process_id},
          {"restarts", forecast.restarts},
          {"forecast_seconds", forecast.forecast_seconds},
          {"lessons", forecast.lessons},
          {"history", describe_each(forecast.history)}};
}

json describe(const Cluster& cluster) {
  return {{"problem", cluster.problem},
          {"nodes", describe_each(cluster.nodes)},
          {"devices_redirected", cluster.devices_redirected},
          {"calls_moved", cluster.calls_moved}};
}

}  // namespace

std::string to_json(const Figures& figures, double uptime_seconds, const Viewer& viewer) {
  const Hosting& hosting = figures.hosting;
  return dump({{"version", 1},
               {"ferry", FERRY_VERSION},
               {"address", hosting.address},
               {"uptime_seconds", uptime_seconds},
               {"draining", hosting.draining},
               {"sandbox_problem", hosting.sandbox_problem},
               {"devices", describe_devices(hosting, viewer)},
               {"calls", describe(hosting.calls)},
               {"compiles",
                {{"pending", hosting.compiles_pending},
                 {"done", hosting.compiles_done},
                 {"failed", hosting.compiles_failed}}},
               {"scheduling", describe(figures.scheduling, viewer)},
               {"forecast", describe(figures.forecast)},
               {"cluster", figures.cluster ? describe(*figures.cluster) : json()}}) +
         "\n";
}

std::string as_utf8(const std::string& text) { return json::parse(dump(text)); }

}  // namespace ferry::status
