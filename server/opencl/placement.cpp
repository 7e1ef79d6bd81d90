#include "server/opencl/placement.hpp"

namespace ferry {
namespace {

/// Round figures for a request to ferry-opencl that involves the GPU, and for PCI Express.
constexpr double request_seconds = 50e-6;
constexpr double bytes_per_second = 8e9;

constexpr uint32_t trials = 2;
constexpr double clear_win = 16;

double moving_seconds(uint64_t bytes) {
  return bytes == 0 ? 0 : request_seconds + static_cast<double>(bytes) / bytes_per_second;
}

}  // namespace

void TimeEstimate::add(double sample) {
  seconds = samples < 2 ? sample : (3 * seconds + sample) / 4;
  if (samples < UINT32_MAX) ++samples;
}

bool prefer_gpu(const LoopSituation& loop) {
  const auto& [threads, device] = loop.timings;
  if (threads.samples == 0) return false;
  const auto iterations = static_cast<double>(loop.iterations);
  // What the threads take from the GPU is likely to go there again.
  const double on_threads = threads.seconds * iterations + 2 * moving_seconds(loop.bytes_on_device);
  if (device.samples < trials) return on_threads > 2 * request_seconds;
  const double on_device =
      device.seconds * iterations + moving_seconds(loop.bytes_left_behind) / loop.loops_so_far;
  // The threads' first run was cold, so they get another unless they lost by far.
  return on_device * (threads.samples < trials ? clear_win : 1) < on_threads;
}

}  // namespace ferry
