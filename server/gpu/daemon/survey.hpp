// Times one program's loops on every processor in turn, for `ferry calibrate`.
#pragma once

#include <map>

#include "server/schedule/measurements.hpp"
#include "server/schedule/scheduler.hpp"

namespace ferry::opencl {

class Survey {
 public:
  explicit Survey(const schedule::Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Where the current call's loops are to run.
  size_t processor() const {
    return calls_ / schedule::survey_calls % scheduler_.processors().size();
  }

  /// `facts` are those of a run that has to move all its data.
  void ran(uint32_t loop, size_t processor, const schedule::LoopFacts& facts,
           const schedule::Timing& timing);
  /// The loop that ran last answers for it.
  void downloaded(double bytes, double seconds);

  /// Appends a line for each loop of the call to the survey's file. Throws Error.
  void end_call();

 private:
  const schedule::Scheduler& scheduler_;
  uint32_t calls_ = 0;
  /// With totals.
  std::map<uint32_t, schedule::Measurement> loops_;
  uint32_t last_loop_ = 0;
};

}  // namespace ferry::opencl
