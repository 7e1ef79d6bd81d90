// A device that has passed its checks, with all that is kept warm for it between sessions.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "server/opencl/device_memory.hpp"
#include "server/opencl/kernel_cache.hpp"

namespace ferry::opencl {

/// Thread-safe.
class Station {
 public:
  Station(const Device& device, bool has_f64, Watchdog& watchdog)
      : device_(device), kernels_(device, has_f64, watchdog) {
    idle_.push_back(std::make_unique<DeviceMemory>(device));
  }

  const Device& device() const { return device_; }
  KernelCache& kernels() { return kernels_; }
  int sessions() const { return sessions_; }

  /// Queues and buffers take milliseconds to make, so those of past sessions are used again.
  std::unique_ptr<DeviceMemory> take_memory() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<DeviceMemory>(device_));
    std::unique_ptr<DeviceMemory> memory = std::move(idle_.back());
    idle_.pop_back();
    ++sessions_;
    return memory;
  }

  void return_memory(std::unique_ptr<DeviceMemory> memory) {
    --sessions_;
    memory->forget();
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < max_idle && memory->footprint() <= max_idle_footprint) {
      idle_.push_back(std::move(memory));
    }
  }

 private:
  static constexpr size_t max_idle = 4;
  static constexpr size_t max_idle_footprint = 256 << 20;

  Device device_;
  KernelCache kernels_;
  std::atomic<int> sessions_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<DeviceMemory>> idle_;
};

}  // namespace ferry::opencl
