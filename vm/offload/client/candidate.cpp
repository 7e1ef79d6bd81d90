#include "vm/offload/client/candidate.hpp"

namespace ferry {

FunctionReport Candidate::summary(const LinkEstimate& link, const std::string& obstacle) const {
  const Forecast& forecast = last.forecast;
  FunctionReport summary = report;
  summary.name = profile.name;
  summary.local_seconds = local_seconds;
  summary.local_calls += tiny_calls.gate().passed;
  const std::string here = format_seconds(forecast.local);
  const bool guessed = forecast.basis != Forecast::Basis::experience || local_seconds == 0;
  std::string& reason = summary.reason;
  if (report.offloaded_calls > 0) {
    reason =
        format_seconds(report.offloaded_seconds / static_cast<double>(report.offloaded_calls)) +
        " there";
    if (forecast.basis != Forecast::Basis::none) {
      reason = fmt::format("{}{} here, {}", guessed ? "an estimated " : "", here, reason);
    }
  } else if (summary.local_calls == 0) {
    reason = "not called, or only inside offloaded calls and parallel regions";
  } else if (!obstacle.empty()) {
    reason = obstacle;
  } else if (hindrance.empty() && forecast.longest_local < tunables::shortest_offload_seconds) {
    reason = "its calls are too short for a trip";
  } else if (hindrance.empty() && report.held_back > 0) {
    reason = here + " here";
  } else if (hindrance.empty()) {
    const double there =
        forecast.remote(link, last.upload_bytes) + last.result_bytes / link.bandwidth;
    reason = there >= forecast.local
                 ? fmt::format("{} here, an estimated {} there", here, format_seconds(there))
                 : fmt::format("{} here, which was over before the server could finish", here);
  }
  if (!hindrance.empty() && hindrance != reason) {
    reason += fmt::format("{}stayed here: {}", reason.empty() ? "" : "; a call ", hindrance);
  }
  if (report.held_back > 0) {
    reason += fmt::format("; the server was too busy for {} of its calls", report.held_back);
  }
  if (uncounted_calls) reason += "; its tiny calls were not all counted";
  if (!held_team.empty()) reason += "; its team was held to " + held_team;
  for (const std::string& cause : report.loops.reasons) reason += "; not on OpenCL: " + cause;
  return summary;
}

}  // namespace ferry
