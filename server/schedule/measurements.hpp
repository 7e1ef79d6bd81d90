// Timed runs of loops, as a server's survey writes them and `ferry calibrate` keeps them: CSV.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/schedule/features.hpp"
#include "server/schedule/processor.hpp"

namespace ferry::schedule {

/// One loop on one processor. Times and amounts are for one run.
struct Measurement {
  std::string kernel;
  /// Which of the kernel's loops: its function's index.
  uint32_t loop = 0;
  uint64_t size = 0;
  /// How often a call runs the loop.
  uint32_t passes = 1;
  /// The server's number for the processor.
  uint32_t place = 0;
  Processor processor = {};
  LoopFacts facts = {};
  double run_seconds = 0;
  double transfer_seconds = 0;
  double transfer_bytes = 0;
  /// Of the whole machine.
  double joules = 0;
  /// Whether this processor's power came from its counter.
  bool energy_measured = false;
  /// The standard deviation of the repeats' times, over their mean.
  double spread = 0;

  double seconds() const { return run_seconds + transfer_seconds; }
};

/// The first line.
std::string measurements_header();
std::string to_csv(const Measurement& measurement);

/// Throws Error, naming the line.
std::vector<Measurement> parse_measurements(std::string_view csv);

}  // namespace ferry::schedule
