// Whether a parallel loop runs on the server's threads or on an OpenCL device.
#pragma once

#include <cstdint>

namespace ferry {

/// The values of `ferry serve --place`.
enum class Placement : uint8_t { automatic, cpu, opencl };

/// A running mean that forgets. The second sample replaces the first, which was cold.
struct TimeEstimate {
  double seconds = 0;
  uint32_t samples = 0;

  void add(double sample);
};

/// Per iteration. The device's time includes launching and uploading.
struct LoopTimings {
  TimeEstimate threads;
  TimeEstimate device;
};

struct LoopSituation {
  LoopTimings timings;
  uint64_t iterations = 0;
  /// What earlier loops left on the GPU, and the threads would have to move back.
  uint64_t bytes_on_device = 0;
  /// What this loop would add to that.
  uint64_t bytes_left_behind = 0;
  /// Of the current call, this one included. A call of many loops pays for one download.
  uint32_t loops_so_far = 1;
};

/// The rule of `--place auto`, for a loop whose kernel is ready on a GPU: time the threads, try
/// the GPU if it could win, and from then on take whichever is expected to finish first.
bool prefer_gpu(const LoopSituation& loop);

}  // namespace ferry
