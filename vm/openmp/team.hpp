// The threads of a parallel region, and what they share while it runs.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

#include "vm/openmp/runtime.hpp"
#include "vm/openmp/shared_loop.hpp"
#include "vm/openmp/spin_wait.hpp"
#include "vm/openmp/task_queue.hpp"

namespace ferry::omp {

class Worker;

/// A program has one team, which serves its outermost regions in turn. Nested ones run alone.
class Team {
 public:
  /// Returns false when the member failed.
  using Job = std::function<bool(Worker&)>;

  /// State of the constructs that members meet together.
  struct Shared {
    alignas(cache_line) std::atomic<uint32_t> arrived = 0;
    alignas(cache_line) std::atomic<uint32_t> barriers_passed = 0;
    alignas(cache_line) std::atomic<uint32_t> singles_taken = 0;
    std::atomic<uint32_t> broadcast = 0;
    alignas(cache_line) std::atomic<uint32_t> idle_workers = 0;
    alignas(cache_line) TaskArena task_data;
    std::array<LoopProgress, 8> loops;
    TaskQueue pool;  ///< Used by breadth-first only.
  };

  /// What members take over from the task that starts their region.
  struct Origin {
    uint32_t level = 0;
    TaskSettings settings;
  };

  /// Stacks that the guest has set aside for OMP_STACKSIZE, one after another.
  struct StackArea {
    void set_shape(uint32_t shape) {
      count = shape % (2 * max_team_size);
      size = shape - count;
    }

    uint32_t address = 0;
    uint32_t size = 0;
    uint32_t count = 0;
  };

  Team(Guest& guest, Options options);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  Guest& guest() const { return guest_; }
  TaskPolicy policy() const { return policy_; }
  uint32_t default_size() const { return default_size_; }
  Worker& worker(unsigned index) const { return *workers_[index]; }
  Shared& shared() { return shared_; }
  const Origin& origin() const { return origin_; }
  StackArea& stack_area() { return stack_area_; }

  /// One outside a region.
  uint32_t size() const { return size_; }

  /// The size for a region's `threads`, if each member needs `scratch` bytes beside its stack.
  /// A size above one has claimed the helpers, for `run`.
  uint32_t choose_size(uint32_t threads, uint32_t scratch) const;

  /// Called on worker 0, with a size above one from `choose_size`. Runs `job` on every member and
  /// returns once all tasks have ended, or all members have left after a failure.
  bool run(uint32_t size, uint32_t scratch, Origin origin, const Job& job);

  // Where a member's scratch bytes and its part of the C stack lay in the latest region.
  uint32_t scratch_of(uint32_t member) const { return layout_.top - (member + 1) * layout_.slice; }
  Stack slice_of(uint32_t member) const;

  /// Whether `worker` should give up waiting.
  bool stopping(unsigned worker) const {
    return failed_.load(std::memory_order_relaxed) || guest_.cancelled(worker);
  }

  /// Notes why the runtime itself fails the guest. Returns false, for its caller to return.
  bool refuse(const char* reason);
  const char* misuse() const { return misuse_.load(); }
  void forget_misuse() { misuse_.store(nullptr); }

 private:
  /// The dead part of the C stack is cut into one slice a member, worker 0's on top, and task data
  /// beneath them. From its low end a slice holds scratch bytes, a gap and the member's stack.
  struct Layout {
    uint32_t top = 0;
    uint32_t slice = 0;
    uint32_t scratch = 0;
  };

  struct alignas(cache_line) Helper {
    /// Counts the times that the helper was called on.
    std::atomic<uint32_t> summons = 0;
    std::thread thread;
  };

  bool start_helpers(uint32_t size);
  void summon(uint32_t member);
  void serve(uint32_t member);
  Stack stack_of(uint32_t member) const;
  void take_part(uint32_t member);
  void fail_all();

  Guest& guest_;
  TaskPolicy policy_;
  uint32_t default_size_;
  uint32_t size_ = 1;
  Layout layout_;
  Origin origin_;
  StackArea stack_area_;
  const Job* job_ = nullptr;
  std::atomic<bool> failed_ = false;
  std::atomic<const char*> misuse_ = nullptr;
  std::array<std::unique_ptr<Worker>, max_team_size> workers_;
  std::array<std::unique_ptr<Helper>, max_team_size> helpers_;
  alignas(cache_line) std::atomic<uint32_t> helpers_running_ = 0;
  Shared shared_;
};

}  // namespace ferry::omp
