// The gateway's handle on ferry-opencl, the process that owns the OpenCL drivers.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/base/descriptor.hpp"
#include "server/gpu/placement.hpp"
#include "server/schedule/options.hpp"
#include "server/status/figures.hpp"

namespace ferry {

struct OpenClDevice {
  std::string name;
  /// False for a device that runs on the server's own cores, such as PoCL.
  bool is_gpu = false;
  bool has_f64 = false;
  /// Why the device is not used, such as a failed arithmetic test. Empty if it is.
  std::string problem;
};

struct OpenClStatus {
  /// One line for a log or a status page: "starting", "2 devices", or why there are none.
  std::string summary;
  std::vector<OpenClDevice> devices;
  bool starting = true;
  int restarts = 0;
  /// Zero while no process runs.
  int process_id = 0;
};

struct OpenClOptions {
  /// With Placement::cpu no process is started.
  Placement placement = Placement::automatic;
  /// A kernel or transfer that takes longer counts as a hung driver.
  std::chrono::milliseconds patience = std::chrono::seconds(20);
  /// The server's state folder. Without one, nothing that is learned is kept.
  std::filesystem::path state = {};
  /// The size of a team. Zero means one thread for each core.
  unsigned threads = 0;
  schedule::Options schedule = {};
  /// The limits on profiling or translating one loop.
  std::chrono::seconds analysis_time{120};
  uint64_t analysis_memory = uint64_t{4} << 30;
  /// Files and folders that the process must not be able to read, besides the state folder.
  std::vector<std::filesystem::path> secrets = {};
};

/// Starts the process on a thread of its own, logs its devices, and replaces it when it dies or
/// hangs. Nothing here waits for it, and nothing throws because OpenCL is missing.
class OpenClService {
 public:
  explicit OpenClService(const OpenClOptions& options);
  ~OpenClService();

  /// A socket to hand to a worker for its OpenClClient. It stays good across restarts.
  Descriptor connect() const;
  OpenClStatus status() const;
  /// As of a quarter of a second ago at most.
  status::Scheduling figures() const;

 private:
  class Monitor;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace ferry
