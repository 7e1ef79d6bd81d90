// ferry serve: the command line of the server.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <iostream>

#include "server/net/front_door.hpp"

namespace ferry {
namespace {

std::filesystem::path default_state() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  if (!variable("XDG_CACHE_HOME").empty()) return variable("XDG_CACHE_HOME") / "ferry";
  if (!variable("HOME").empty()) return variable("HOME") / ".cache/ferry";
  fail("there is no home folder for the server's caches; give --state DIR");
}

/// Each connected device costs the front door a descriptor.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

int run(int count, char** arguments) {
  const std::map<std::string, Placement> placements = {
      {"auto", Placement::automatic}, {"cpu", Placement::cpu}, {"opencl", Placement::opencl}};
  const std::map<std::string, ForecastMode> forecasts = {{"auto", ForecastMode::automatic},
                                                         {"ewma", ForecastMode::ewma},
                                                         {"current", ForecastMode::current},
                                                         {"off", ForecastMode::off}};
  ServerOptions options;
  std::string forecast = "auto";
  std::string listen = "127.0.0.1:7433";
  std::string place = "auto";
  std::string tasks = "hybrid";
  std::string log = "info";

  CLI::App app("Runs the heavy calls of devices' programs as native code.", "ferry serve");
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", listen, "Where devices connect; port 0 takes a free one")
      ->type_name("HOST:PORT");
  app.add_flag("--insecure", options.insecure, "Allow an address other than loopback");
  app.add_option("--state", options.state, "Where modules and code are cached (~/.cache/ferry)")
      ->type_name("DIR")
      ->default_str("")
      ->envname("FERRY_STATE");
  app.add_option("--workers", options.openmp.workers,
                 "Threads for one program's parallel regions (one for each core)")
      ->check(CLI::Range(1U, omp::max_team_size))
      ->default_str("")
      ->envname("FERRY_WORKERS");
  app.add_option("--cc", options.compiler.program, "The C compiler: a clang or a gcc")
      ->type_name("PROGRAM")
      ->envname("FERRY_CC");
  app.add_option("--place", place, "Where parallel loops run")
      ->check(CLI::IsMember(placements))
      ->envname("FERRY_PLACE");
  app.add_option("--tasks", tasks, "How OpenMP tasks are scheduled")
      ->check(CLI::IsMember({"hybrid", "work-first", "breadth-first"}))
      ->envname("FERRY_TASKS");
  app.add_option("--forecast", forecast, "How the load that devices are told of is forecast")
      ->check(CLI::IsMember(forecasts))
      ->envname("FERRY_FORECAST");
  app.add_option("--forecast-interval", options.forecast.interval_ms, "Between samples of the load")
      ->type_name("MS")
      ->check(CLI::Range(20, 60'000));
  app.add_option("--max-devices", options.max_devices, "Refuse devices past this many at once")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--log", log, "The least that is logged, on standard error")
      ->check(CLI::IsMember({"debug", "info", "warning", "error", "off"}));
  try {
    app.parse(count, arguments);
    options.listen = Address::parse(listen);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const Error& error) {
    std::cerr << "ferry serve: --listen: " << error.what() << "\n";
    return 2;
  }
  options.placement = placements.at(place);
  options.forecast.mode = forecasts.at(forecast);
  options.openmp.tasks = *omp::parse_task_policy(tasks);
  options.state =
      std::filesystem::absolute(options.state.empty() ? default_state() : options.state);

  spdlog::set_default_logger(spdlog::stderr_color_mt("ferry"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  spdlog::set_level(spdlog::level::from_str(log));
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  serve(options, [](const Address& address) {
    std::cout << "listening on " << address.text() << std::endl;
  });
}

}  // namespace
}  // namespace ferry

int main(int count, char** arguments) try {
  return ferry::run(count, arguments);
} catch (const std::exception& error) {
  std::cerr << "ferry serve: " << error.what() << "\n";
  return 1;
}
