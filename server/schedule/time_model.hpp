// A loop's time on one processor, as a sum of costs: to start, for each kind of operation, for each
// byte, and so on. Calibration finds the prices.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "server/schedule/features.hpp"
#include "server/schedule/processor.hpp"

namespace ferry::schedule {

/// The first five are for the whole loop. The next ten are for one lane of a processor that is
/// full. The last five are for one iteration, which on a GPU takes long however many lanes are
/// idle.
inline constexpr std::array<std::string_view, 20> term_names = {
    "start",
    "start of transfers",
    "rounds of reduction",
    "bytes",
    "bytes moved",
    "scalar operations",
    "vector operations",
    "scalar divisions",
    "vector divisions",
    "f64",
    "calls",
    "strided accesses",
    "irregular accesses",
    "chain cycles",
    "operations in loops of unknown length",
    "serial operations",
    "serial divisions",
    "serial calls",
    "serial loads",
    "serial chain cycles"};

using Terms = std::array<double, term_names.size()>;

Terms terms_of(const LoopFacts& loop, const Processor& processor);

struct TimeModel {
  /// Seconds for each unit of a term. The first is positive, and none is negative.
  Terms prices{};

  double seconds(const Terms& terms) const;
  double start_seconds() const { return prices.front(); }
};

struct TimedRun {
  Terms terms;
  double seconds = 0;
};

/// Minimises the errors' logarithms, with little regard for outliers. There is at least one run.
TimeModel fit_time_model(std::span<const TimedRun> runs);

}  // namespace ferry::schedule
