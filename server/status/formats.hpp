// A server's figures as the text of /status.json and of /metrics.
#pragma once

#include <string>

#include "server/status/figures.hpp"

namespace ferry::status {

/// The JSON lists no more devices than this: those that have used the most time.
inline constexpr size_t max_listed_devices = 1000;

/// Whom the figures are shown to.
struct Viewer {
  /// The name of the token whose devices are listed.
  std::string token = {};
  /// All devices are listed, and the loops that they have run.
  bool sees_all = true;
};

std::string to_json(const Figures& figures, double uptime_seconds, const Viewer& viewer = {});

/// Prometheus's text format.
std::string to_metrics(const Figures& figures, double uptime_seconds);

/// `text` with U+FFFD in place of whatever is not UTF-8.
std::string as_utf8(const std::string& text);

}  // namespace ferry::status
