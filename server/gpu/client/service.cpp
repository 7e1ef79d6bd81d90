#include "server/gpu/client/service.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "common/base/local_socket.hpp"
#include "common/base/paths.hpp"
#include "server/gpu/channel.hpp"

namespace ferry {
namespace {

/// A driver that cannot get through its own start this often is left alone.
constexpr int max_failed_starts = 3;

opencl::Settings settings_of(const OpenClOptions& options) {
  const schedule::Options& schedule = options.schedule;
  opencl::Settings settings;
  settings.set_placement(static_cast<uint32_t>(options.placement));
  settings.set_patience_milliseconds(options.patience.count());
  settings.set_state(options.state.string());
  settings.set_threads(options.threads);
  settings.set_objective(static_cast<uint32_t>(schedule.objective));
  settings.set_mapping(static_cast<uint32_t>(schedule.mapping));
  settings.set_splitting(static_cast<uint32_t>(schedule.splitting));
  settings.set_all_accelerators(schedule.all_accelerators);
  settings.set_survey(schedule.survey);
  settings.set_analysis_seconds(options.analysis_time.count());
  settings.set_analysis_bytes(options.analysis_memory);
  for (const std::filesystem::path& secret : options.secrets) {
    if (!secret.empty()) settings.add_secrets(secret.string());
  }
  for (const auto& [watts, field] : {std::pair(schedule.cpu_watts, settings.mutable_cpu_watts()),
                                     std::pair(schedule.gpu_watts, settings.mutable_gpu_watts())}) {
    if (!watts) continue;
    field->Add(watts->idle);
    field->Add(watts->busy);
  }
  return settings;
}

/// Totals go on from `earlier`, which are those of processes that have ended.
void add_totals(const status::Scheduling& earlier, status::Scheduling& figures) {
  for (status::Processor& now : *figures.mutable_processors()) {
    const auto past = std::ranges::find(earlier.processors(), now.name(), &status::Processor::name);
    if (past == earlier.processors().end()) continue;
    now.set_loops(past->loops() + now.loops());
    now.set_busy_seconds(past->busy_seconds() + now.busy_seconds());
    now.set_joules(past->joules() + now.joules());
  }
}

}  // namespace

OpenClService::OpenClService(const OpenClOptions& options) : options_(options) {
  Descriptor inside;
  std::tie(listener_, inside) = socket_pair(SOCK_SEQPACKET);
  if (options.placement == Placement::cpu) {
    give_up("not used with --place cpu");
    return;
  }
  thread_ = std::jthread([this, inside = std::move(inside)](const std::stop_token& stop) mutable {
    // Closing the listener tells workers that nobody will answer.
    const Descriptor listener = std::move(inside);
    supervise(listener, stop);
  });
}

Descriptor OpenClService::connect() const { return Descriptor::copy_of(listener_.get()); }

OpenClStatus OpenClService::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

status::Scheduling OpenClService::figures() const {
  const std::scoped_lock lock(mutex_);
  status::Scheduling figures = figures_;
  figures.set_restarts(status_.restarts);
  figures.set_objective(options_.schedule.objective == schedule::Objective::time ? "time"
                                                                                 : "energy");
  if (status_.starting || status_.process_id == 0 || figures.processors_size() < 2) {
    figures.set_problem(status_.summary);
  }
  return figures;
}

void OpenClService::supervise(const Descriptor& listener, const std::stop_token& stop) try {
  const std::stop_callback wake(stop, [this] { stopped_.set(); });
  Supervisor child(
      {.command = {.arguments = {private_path("ferry-opencl")},
                   // Drivers need the rest of the environment, but these may hold secrets.
                   .environment = {"FERRY_CLUSTER=", "FERRY_TOKEN="},
                   .descriptors = {{listener.get(), opencl::listener_descriptor}}},
       .start_patience = options_.patience});
  for (int failed_starts = 0; !stop.stop_requested();) {
    const std::optional<Supervisor::Ending> ending = child.tend(Clock::now());
    if (!ending) {
      follow(child);
      continue;
    }
    if (!ending->start_error.empty()) throw Error(ending->start_error);
    failed_starts = status().starting ? failed_starts + 1 : 0;
    if (failed_starts == max_failed_starts) {
      fail("ferry-opencl keeps ending with status {} as it starts", ending->status);
    }
    spdlog::warn("OpenCL: the drivers' process died or hung (status {}); restarting it",
                 ending->status);
    const std::scoped_lock lock(mutex_);
    status_ = {.summary = "restarting", .accelerators = {}, .restarts = status_.restarts + 1};
  }
} catch (const Error& error) {
  spdlog::warn("OpenCL: {}; loops run on threads", error.what());
  give_up(error.what());
}

/// Reads a new child's heartbeats until it dies or hangs, or the service stops.
void OpenClService::follow(Supervisor& child) {
  {
    const std::scoped_lock lock(mutex_);
    status_.process_id = child.id();
  }
  child.send(settings_of(options_));
  const status::Scheduling earlier = figures();
  for (opencl::Heartbeat beat; child.receive(beat, Channel::forever, {stopped_.file()});) {
    child.expect_message(Clock::now() + options_.patience);
    if (!beat.started()) continue;
    if (status().starting) announce(beat);
    const std::scoped_lock lock(mutex_);
    add_totals(earlier, figures_ = beat.scheduling());
  }
}

void OpenClService::announce(const opencl::Heartbeat& beat) {
  const auto& accelerators = beat.accelerators();
  for (const auto& accelerator : accelerators) {
    if (accelerator.problem().empty()) {
      spdlog::info("OpenCL: using {}{}", accelerator.name(),
                   accelerator.has_f64() ? "" : ", without f64");
    } else {
      spdlog::info("OpenCL: not using {}: {}", accelerator.name(), accelerator.problem());
    }
  }
  if (beat.sees_all_files() && !accelerators.empty()) {
    spdlog::warn(
        "OpenCL: the drivers can read the server's key; hiding it takes Landlock and Linux 5.19");
  }
  if (!beat.model_problem().empty()) {
    spdlog::warn("{}; run `ferry calibrate` again", beat.model_problem());
  }
  if (beat.scheduling().processors_size() > 1) {
    spdlog::info("placing loops by a model of {}", beat.scheduling().model());
  }
  if (accelerators.empty()) spdlog::info("OpenCL: no devices; loops run on threads");
  const auto used = std::ranges::count_if(
      accelerators, [](const auto& accelerator) { return accelerator.problem().empty(); });
  const std::scoped_lock lock(mutex_);
  status_.summary = fmt::format("{} of {} devices in use", used, accelerators.size());
  status_.accelerators = {accelerators.begin(), accelerators.end()};
  status_.starting = false;
}

void OpenClService::give_up(std::string reason) {
  const std::scoped_lock lock(mutex_);
  status_ = {.summary = std::move(reason),
             .accelerators = {},
             .starting = false,
             .restarts = status_.restarts};
}

}  // namespace ferry
