// The control variables of the tasks that one worker has open.
#pragma once

#include <cstdint>
#include <vector>

namespace ferry::omp {

/// Their meaning is the guest's: see compiler/guest/openmp/settings.c.
struct TaskSettings {
  uint32_t word = 0;
  uint32_t chunk = 0;

  bool operator==(const TaskSettings&) const = default;
};

/// Few tasks change their settings, so the others cost only a count.
class SettingsStack {
 public:
  TaskSettings current() const { return changes_.back().settings; }
  /// How many tasks and regions are open.
  uint32_t depth() const { return depth_; }

  /// For the innermost task alone.
  void set(TaskSettings settings) {
    if (changes_.back().depth != depth_) changes_.push_back({depth_, {}});
    changes_.back().settings = settings;
  }

  /// Opens a task that inherits from the innermost.
  void open() { ++depth_; }
  /// Opens a task that was created elsewhere.
  void open(TaskSettings inherited) {
    open();
    if (inherited != current()) set(inherited);
  }

  void close() {
    if (depth_ != 0) close_to(depth_ - 1);
  }
  void close_to(uint32_t depth) {
    depth_ = depth;
    while (changes_.back().depth > depth) changes_.pop_back();
  }

 private:
  struct Change {
    uint32_t depth = 0;
    TaskSettings settings;
  };

  /// By rising depth. The first is at depth zero, and stays.
  std::vector<Change> changes_ = std::vector<Change>(1);
  uint32_t depth_ = 0;
};

}  // namespace ferry::omp
