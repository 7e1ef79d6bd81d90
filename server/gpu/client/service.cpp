#include "server/gpu/client/service.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <mutex>
#include <thread>

#include "common/base/local_socket.hpp"
#include "common/base/paths.hpp"
#include "common/base/supervisor.hpp"
#include "server/gpu/channel.hpp"

namespace ferry {
namespace {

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
  settings.set_all_devices(schedule.all_devices);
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
status::Scheduling figures_of(const opencl::Heartbeat& beat,
                              const std::vector<status::Processor>& earlier) {
  status::Scheduling figures;
  figures.model = beat.model();
  for (const auto& device : beat.processors()) {
    const auto found = std::ranges::find(earlier, device.name(), &status::Processor::name);
    const status::Processor past = found == earlier.end() ? status::Processor{} : *found;
    figures.processors.push_back({device.name(), device.is_gpu(), past.loops + device.loops(),
                                  past.busy_seconds + device.busy_seconds(), device.queued(),
                                  past.joules.value_or(0) + device.joules(),
                                  device.energy_measured()});
  }
  for (const auto& choice : beat.choices()) {
    figures.choices.push_back({choice.loop(), choice.iterations(), choice.device(), choice.basis(),
                               choice.waited_seconds(), choice.predicted_seconds(),
                               choice.actual_seconds()});
  }
  return figures;
}

}  // namespace

class OpenClService::Monitor {
 public:
  explicit Monitor(const OpenClOptions& options) : options_(options) {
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

  Descriptor connect() const { return Descriptor(::fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0)); }

  OpenClStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  status::Scheduling figures() const {
    const std::scoped_lock lock(mutex_);
    status::Scheduling figures = figures_;
    figures.restarts = status_.restarts;
    figures.objective =
        options_.schedule.objective == schedule::Objective::time ? "time" : "energy";
    if (status_.starting || status_.process_id == 0 || figures.processors.size() < 2) {
      figures.problem = status_.summary;
    }
    return figures;
  }

 private:
  /// A driver that cannot get through its own start this often is left alone.
  static constexpr int max_failed_starts = 3;

  void supervise(const Descriptor& listener, const std::stop_token& stop) try {
    Pipe stopped;
    const std::stop_callback wake(stop, [&] { stopped.write_end = {}; });
    Supervisor child(
        {.command = {.arguments = {private_path("ferry-opencl")},
                     // Drivers need the rest of the environment, but these may hold secrets.
                     .environment = {"FERRY_CLUSTER=", "FERRY_TOKEN="},
                     .descriptors = {{listener.get(), opencl::listener_descriptor}}},
         .start_patience = options_.patience});
    for (int failed_starts = 0; !stop.stop_requested();) {
      const std::optional<Supervisor::Ending> ending = child.tend(Clock::now());
      if (!ending) {
        follow(child, stopped.read_end);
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
      status_ = {.summary = "restarting", .devices = {}, .restarts = status_.restarts + 1};
    }
  } catch (const Error& error) {
    spdlog::warn("OpenCL: {}; loops run on threads", error.what());
    give_up(error.what());
  }

  /// Reads a new child's heartbeats until it dies or hangs, or `stopped` becomes readable.
  void follow(Supervisor& child, const Descriptor& stopped) {
    {
      const std::scoped_lock lock(mutex_);
      status_.process_id = child.id();
    }
    child.send(settings_of(options_));
    const std::vector<status::Processor> earlier = figures().processors;
    for (opencl::Heartbeat beat; child.receive(beat, Channel::forever, {stopped.get()});) {
      child.expect_message(Clock::now() + options_.patience);
      if (!beat.started()) continue;
      if (status().starting) announce(beat);
      const std::scoped_lock lock(mutex_);
      figures_ = figures_of(beat, earlier);
    }
  }

  void announce(const opencl::Heartbeat& beat) {
    std::vector<OpenClDevice> devices;
    for (const auto& device : beat.devices()) {
      devices.push_back({device.name(), device.is_gpu(), device.has_f64(), device.problem()});
      if (device.problem().empty()) {
        spdlog::info("OpenCL: using {}{}", device.name(), device.has_f64() ? "" : ", without f64");
      } else {
        spdlog::info("OpenCL: not using {}: {}", device.name(), device.problem());
      }
    }
    if (beat.sees_all_files() && !devices.empty()) {
      spdlog::warn(
          "OpenCL: the drivers can read the server's key; hiding it takes Landlock and Linux 5.19");
    }
    if (!beat.model_problem().empty()) {
      spdlog::warn("{}; run `ferry calibrate` again", beat.model_problem());
    }
    if (beat.processors_size() > 1) spdlog::info("placing loops by a model of {}", beat.model());
    if (devices.empty()) spdlog::info("OpenCL: no devices; loops run on threads");
    const auto used =
        std::ranges::count_if(devices, [](const auto& device) { return device.problem.empty(); });
    const std::scoped_lock lock(mutex_);
    status_.summary = fmt::format("{} of {} devices in use", used, devices.size());
    status_.devices = std::move(devices);
    status_.starting = false;
  }

  void give_up(std::string reason) {
    const std::scoped_lock lock(mutex_);
    status_ = {.summary = std::move(reason),
               .devices = {},
               .starting = false,
               .restarts = status_.restarts};
  }

  OpenClOptions options_;
  Descriptor listener_;
  mutable std::mutex mutex_;
  OpenClStatus status_{.summary = "starting", .devices = {}};
  status::Scheduling figures_;
  std::jthread thread_;
};

OpenClService::OpenClService(const OpenClOptions& options)
    : monitor_(std::make_unique<Monitor>(options)) {}
OpenClService::~OpenClService() = default;

Descriptor OpenClService::connect() const { return monitor_->connect(); }
OpenClStatus OpenClService::status() const { return monitor_->status(); }
status::Scheduling OpenClService::figures() const { return monitor_->figures(); }

}  // namespace ferry
