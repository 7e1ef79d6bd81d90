// ferry-opencl all|gpus PATIENCE_MS: owns the OpenCL drivers for a server, which starts it.
//
// When a driver fails or hangs, this process simply ends. Workers then run their loops on threads
// until the server has started another.

#include <cstdlib>
#include <future>
#include <list>
#include <thread>

#include "server/opencl/arithmetic_check.hpp"
#include "server/opencl/session.hpp"
#include "vm/support/error.hpp"

namespace ferry::opencl {
namespace {

/// Without running the drivers' own exit handlers, which may hang too.
[[noreturn]] void quit(std::string_view reason) {
  fmt::print(stderr, "ferry-opencl: {}\n", reason);
  std::_Exit(1);
}

class Server {
 public:
  Server(bool use_cpu_devices, std::chrono::milliseconds patience)
      : use_cpu_devices_(use_cpu_devices),
        patience_(patience),
        watchdog_(patience),
        started_(std::async(std::launch::async, [this] { start_devices(); })) {}

  [[noreturn]] void run() {
    std::thread([this] { beat(); }).detach();
    try {
      for (const Descriptor door(door_descriptor);;) {
        if (std::optional<Visitor> visitor = admit(door)) {
          std::thread(&Server::serve, this, std::move(*visitor)).detach();
        }
      }
    } catch (const std::exception& error) {
      quit(error.what());
    }
  }

 private:
  void start_devices() try {
    const Watchdog::Guard guard = watchdog_.guard_build();
    for (const cl::Device& device : find_devices()) {
      Heartbeat::Device& entry = *devices_.add_devices();
      entry.set_name(name_of(device));
      entry.set_is_gpu(is_gpu(device));
      try {
        start_device(device, entry);
      } catch (const cl::Error& error) {
        entry.set_problem(describe(error));
      } catch (const Error& error) {
        entry.set_problem(error.what());
      }
    }
    devices_.set_started(true);
  } catch (const cl::Error& error) {
    quit(describe(error));
  }

  void start_device(const cl::Device& handle, Heartbeat::Device& entry) {
    if (!entry.is_gpu() && !use_cpu_devices_) {
      fail("it runs on the same cores as the threads; --place opencl uses it anyway");
    }
    if (!handle.getInfo<CL_DEVICE_ENDIAN_LITTLE>()) fail("it is big-endian");
    const Device device(handle);
    if (const std::string flaw = check_arithmetic<float>(device); !flaw.empty()) fail("{}", flaw);
    entry.set_has_f64(check_arithmetic<double>(device).empty());
    stations_.emplace_back(device, entry.has_f64(), watchdog_);
  }

  void beat() {
    for (Channel channel{Descriptor(heartbeat_descriptor)}; !watchdog_.overdue();) {
      const bool started = started_.wait_for(patience_ / 8) == std::future_status::ready;
      if (!channel.send(started ? devices_ : Heartbeat::default_instance())) std::_Exit(0);
      if (started) std::this_thread::sleep_for(patience_ / 8);
    }
    quit("a call into the driver has not returned in time");
  }

  void serve(Visitor visitor) try {
    started_.wait();
    Channel channel(std::move(visitor.socket));
    Reply greeting;
    if (stations_.empty()) {
      greeting.set_problem(use_cpu_devices_ ? "the server has no usable OpenCL device"
                                            : "the server has no usable GPU");
    }
    if (!channel.send(greeting) || stations_.empty()) return;
    Station& station = *std::ranges::min_element(stations_, {}, [](const Station& candidate) {
      return std::pair(!is_gpu(candidate.device().handle()), candidate.sessions());
    });
    serve_session(channel, visitor.memory, station, watchdog_);
  } catch (const cl::Error& error) {
    quit(describe(error));
  } catch (const Error& error) {
    fmt::print(stderr, "ferry-opencl: {}\n", error.what());
  }

  bool use_cpu_devices_;
  std::chrono::milliseconds patience_;
  Watchdog watchdog_;
  // These two do not change once `started_` is ready.
  Heartbeat devices_;
  std::list<Station> stations_;
  std::future<void> started_;
};

}  // namespace
}  // namespace ferry::opencl

int main(int argc, char** argv) {
  if (argc != 3) ferry::opencl::quit("this program is started by `ferry serve`");
  ferry::opencl::Server(std::string_view(argv[1]) == "all",
                        std::chrono::milliseconds(std::atoll(argv[2])))
      .run();
}
