// The OpenMP runtime of one program: its threads, and the meaning of each import.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "common/wasm/openmp_abi.hpp"
#include "common/wasm/openmp_guest.hpp"

namespace ferry::omp {

class Team;

enum class TaskPolicy : uint8_t { hybrid, work_first, breadth_first };

/// From "hybrid", "work-first" or "breadth-first".
std::optional<TaskPolicy> parse_task_policy(std::string_view name);

struct Options {
  /// The size of a team when the program asks for none. Zero means one for each available core.
  unsigned workers = 0;
  TaskPolicy tasks = TaskPolicy::hybrid;

  /// What `workers` comes to here.
  uint32_t team_size() const;
};

class Runtime {
 public:
  /// Starts no thread: each is started by the first region that needs it, from worker 0.
  Runtime(Guest& guest, Options options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// Performs an import that `worker` called, on its thread; i32 values are zero-extended.
  /// False means that the guest must be unwound as for a trap. The cause is `misuse()` if that is
  /// set, and otherwise the one that the Guest remembers. No worker is still running when this
  /// returns from the outermost region.
  bool invoke(unsigned worker, Import import, const uint64_t* arguments, uint64_t& result);

  /// The size of a team when the program asks for none.
  uint32_t default_team_size() const;

  /// Whether the program is inside a parallel region.
  bool in_region() const;
  /// Whether no region and no task is open. Only then may a call be offloaded, as the runtime's
  /// state does not travel. For the thread of worker 0.
  bool in_initial_task() const;

  /// How the guest broke the imports' rules, or what the runtime ran out of; else null.
  const char* misuse() const;

  /// Forgets unfinished constructs and `misuse`. Call it once a trap has unwound them all.
  void reset();

 private:
  std::unique_ptr<Team> team_;
};

}  // namespace ferry::omp
