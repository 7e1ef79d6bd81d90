// One thread's place in the regions that it is inside, and the constructs that depend on it.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "vm/openmp/shared_loop.hpp"
#include "vm/openmp/task_scheduler.hpp"
#include "vm/openmp/team.hpp"

namespace ferry::omp {

/// The functions are those of openmp_imports.def. A bool result is false when the guest must be
/// unwound.
class Worker {
 public:
  Worker(Team& team, uint32_t index);

  TaskScheduler& tasks() { return tasks_; }

  /// May be called from any thread.
  bool in_region() const { return in_region_.load(std::memory_order_relaxed); }

  /// Runs `job` as a member of the team, and then the barrier that ends the region.
  bool take_part(const Team::Job& job);

  /// Leaves every region and task.
  void reset();

  bool parallel(uint32_t body, uint32_t context, uint32_t threads);
  bool parallel_for(const Loop& loop);
  bool serial_begin();
  bool serial_end();

  uint32_t thread_number() const { return levels_.back().member; }
  uint32_t team_size() const { return levels_.back().size; }
  uint32_t query(Query query, uint32_t argument);

  bool barrier();
  bool take_single();
  bool broadcast(uint32_t value, uint64_t& result);

  bool loop_begin(Schedule schedule, uint64_t count, uint64_t chunk);
  uint64_t loop_claim();
  uint64_t loop_first() const { return levels_.back().iteration; }
  bool ordered_wait();
  bool ordered_next();

  /// Polls until `done` holds. False if the program is stopped first.
  template <typename Condition>
  bool wait_until(Condition done) const {
    for (SpinWait spin_wait; !done(); spin_wait.pause()) {
      if (team_.stopping(index_)) return false;
    }
    return true;
  }

 private:
  /// Membership of one region. The first level stands for the program outside any.
  struct Level {
    uint32_t member = 0;
    uint32_t size = 1;
    TaskScheduler::Position outer_tasks = {};
    uint32_t outer_settings = 0;  ///< A SettingsStack::depth.
    bool ends_by_import = false;
    uint32_t singles_met = 0;
    uint32_t loops_met = 0;
    LoopShare loop = {};
    LoopProgress* progress = nullptr;  ///< Null unless a team of several is inside a loop.
    uint64_t iteration = 0;
  };

  static constexpr size_t max_levels = 100'000;

  void enter(uint32_t member, uint32_t size, TaskSettings settings);
  void leave_to(size_t levels);
  Team::Origin origin() {
    return {static_cast<uint32_t>(levels_.size() - 1), tasks_.settings().current()};
  }
  bool run_alone(const Team::Job& job);
  bool run_share(const Loop& loop, uint32_t partial);

  template <typename... Arguments>
  bool call(uint32_t function, Signature signature, Arguments... arguments) {
    const uint64_t values[] = {arguments...};
    return team_.guest().call(index_, function, signature, values);
  }

  Team& team_;
  uint32_t index_;
  std::vector<Level> levels_;
  TaskScheduler tasks_;
  alignas(cache_line) std::atomic<bool> in_region_ = false;
};

}  // namespace ferry::omp
