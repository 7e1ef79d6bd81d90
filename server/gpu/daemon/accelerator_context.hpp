// An accelerator that has passed its checks, with all that is kept warm for it between sessions.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "server/gpu/daemon/accelerator_memory.hpp"
#include "server/gpu/daemon/kernel_cache.hpp"

namespace ferry::opencl {

/// Thread-safe.
class AcceleratorContext {
 public:
  AcceleratorContext(const Accelerator& accelerator, bool has_f64, const BuildContext& context)
      : accelerator_(accelerator),
        probe_(accelerator, context.watchdog),
        kernels_(accelerator, has_f64, probe_, context) {
    idle_.push_back(std::make_unique<AcceleratorMemory>(accelerator));
  }

  const Accelerator& accelerator() const { return accelerator_; }
  ContextProbe& probe() { return probe_; }
  KernelCache& kernels() { return kernels_; }
  /// The most memory that a program may have.
  uint64_t capacity() const { return capacity_; }

  /// Queues and buffers take milliseconds to make, so those of past sessions are used again.
  std::unique_ptr<AcceleratorMemory> take_memory() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<AcceleratorMemory>(accelerator_));
    std::unique_ptr<AcceleratorMemory> memory = std::move(idle_.back());
    idle_.pop_back();
    return memory;
  }

  void return_memory(std::unique_ptr<AcceleratorMemory> memory) {
    memory->forget();
    const std::scoped_lock lock(mutex_);
    size_t footprint = memory->footprint();
    for (const auto& other : idle_) footprint += other->footprint();
    if (idle_.size() < max_idle && footprint <= max_idle_footprint) {
      idle_.push_back(std::move(memory));
    }
  }

  /// Makes room on an accelerator that may be full.
  void free_idle_memory() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

 private:
  static constexpr size_t max_idle = 64;
  static constexpr size_t max_idle_footprint = 1 << 30;

  Accelerator accelerator_;
  ContextProbe probe_;
  KernelCache kernels_;
  uint64_t capacity_ = std::min<uint64_t>(
      kernel_limits::memory_bytes, accelerator_.handle().getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  std::mutex mutex_;
  std::vector<std::unique_ptr<AcceleratorMemory>> idle_;
};

}  // namespace ferry::opencl
