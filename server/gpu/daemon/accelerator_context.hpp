// A device that has passed its checks, with all that is kept warm for it between sessions.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "server/gpu/daemon/device_memory.hpp"
#include "server/gpu/daemon/kernel_cache.hpp"

namespace ferry::opencl {

/// Thread-safe.
class AcceleratorContext {
 public:
  AcceleratorContext(const Device& device, bool has_f64, const BuildContext& context)
      : device_(device),
        probe_(device, context.watchdog),
        kernels_(device, has_f64, probe_, context) {
    idle_.push_back(std::make_unique<DeviceMemory>(device));
  }

  const Device& device() const { return device_; }
  ContextProbe& probe() { return probe_; }
  KernelCache& kernels() { return kernels_; }
  /// The most memory that a program may have.
  uint64_t capacity() const { return capacity_; }

  /// Queues and buffers take milliseconds to make, so those of past sessions are used again.
  std::unique_ptr<DeviceMemory> take_memory() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<DeviceMemory>(device_));
    std::unique_ptr<DeviceMemory> memory = std::move(idle_.back());
    idle_.pop_back();
    return memory;
  }

  void return_memory(std::unique_ptr<DeviceMemory> memory) {
    memory->forget();
    const std::scoped_lock lock(mutex_);
    size_t footprint = memory->footprint();
    for (const auto& other : idle_) footprint += other->footprint();
    if (idle_.size() < max_idle && footprint <= max_idle_footprint) {
      idle_.push_back(std::move(memory));
    }
  }

  /// Makes room on a device that may be full.
  void free_idle_memory() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

 private:
  static constexpr size_t max_idle = 64;
  static constexpr size_t max_idle_footprint = 1 << 30;

  Device device_;
  ContextProbe probe_;
  KernelCache kernels_;
  uint64_t capacity_ = std::min<uint64_t>(kernel_limits::memory_bytes,
                                          device_.handle().getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  std::mutex mutex_;
  std::vector<std::unique_ptr<DeviceMemory>> idle_;
};

}  // namespace ferry::opencl
