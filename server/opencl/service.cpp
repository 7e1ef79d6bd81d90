#include "server/opencl/service.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "server/opencl/channel.hpp"
#include "vm/support/error.hpp"
#include "vm/support/paths.hpp"
#include "vm/support/process.hpp"

namespace ferry {

class OpenClService::Supervisor {
 public:
  explicit Supervisor(const OpenClOptions& options) : options_(options) {
    Descriptor inside;
    std::tie(door_, inside) = opencl::socket_pair(SOCK_SEQPACKET);
    if (options.placement == Placement::cpu) {
      give_up("not used with --place cpu");
      return;
    }
    thread_ = std::jthread([this, inside = std::move(inside)](const std::stop_token& stop) mutable {
      // Closing the door tells workers that nobody will answer.
      const Descriptor door = std::move(inside);
      supervise(door, stop);
    });
  }

  Descriptor connect() const { return Descriptor(::fcntl(door_.get(), F_DUPFD_CLOEXEC, 0)); }

  OpenClStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  /// A driver that cannot get through its own start this often is left alone.
  static constexpr int max_failed_starts = 3;

  void supervise(const Descriptor& door, const std::stop_token& stop) try {
    for (int failed_starts = 0;;) {
      const int ending = run_once(door, stop);
      if (stop.stop_requested()) return;
      failed_starts = status().starting ? failed_starts + 1 : 0;
      if (failed_starts == max_failed_starts) {
        fail("ferry-opencl keeps ending with status {} as it starts", ending);
      }
      spdlog::warn("OpenCL: the drivers' process died or hung (status {}); restarting it", ending);
      const std::scoped_lock lock(mutex_);
      status_ = {.summary = "restarting", .devices = {}, .restarts = status_.restarts + 1};
    }
  } catch (const Error& error) {
    spdlog::warn("OpenCL: {}; loops run on threads", error.what());
    give_up(error.what());
  }

  /// Returns the process's exit status.
  int run_once(const Descriptor& door, const std::stop_token& stop) {
    auto [ours, theirs] = opencl::socket_pair(SOCK_STREAM);
    Process process({.arguments = {private_path("ferry-opencl"),
                                   options_.placement == Placement::opencl ? "all" : "gpus",
                                   std::to_string(options_.patience.count())},
                     // Drivers print, and the standard output may be a program's.
                     .descriptors = {{door.get(), opencl::door_descriptor},
                                     {theirs.get(), opencl::heartbeat_descriptor},
                                     {STDERR_FILENO, STDOUT_FILENO}},
                     .own_group = true});
    theirs = {};
    {
      const std::scoped_lock lock(mutex_);
      status_.process_id = process.id();
    }
    const int socket = ours.get();
    opencl::Channel channel(std::move(ours));
    const std::stop_callback wake(stop, [socket] { ::shutdown(socket, SHUT_RDWR); });
    for (opencl::Heartbeat beat; channel.wait(options_.patience) && channel.receive(beat);) {
      if (beat.started() && status().starting) announce(beat);
    }
    process.signal(SIGKILL);
    return process.wait();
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
  Descriptor door_;
  mutable std::mutex mutex_;
  OpenClStatus status_{.summary = "starting", .devices = {}};
  std::jthread thread_;
};

OpenClService::OpenClService(const OpenClOptions& options)
    : supervisor_(std::make_unique<Supervisor>(options)) {}
OpenClService::~OpenClService() = default;

Descriptor OpenClService::connect() const { return supervisor_->connect(); }
OpenClStatus OpenClService::status() const { return supervisor_->status(); }

}  // namespace ferry
