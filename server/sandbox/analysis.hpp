// The steps that dig into a stranger's module: profiling it, and translating it to C. Their time
// and memory depend on the module, so they run in a child under limits, confined as a worker is.
#pragma once

#include <chrono>
#include <span>
#include <string>

namespace ferry::sandbox {

struct Translation {
  /// The function's proven footprint as JSON, or empty.
  std::string proof;
  std::string source;
};

/// The front door's side. Failures throw Error.
struct Analyst {
  std::chrono::seconds time_limit;
  uint64_t memory_limit;

  /// The candidates, as JSON.
  std::string profile(std::span<const uint8_t> module) const;
  Translation translate(std::span<const uint8_t> module, uint32_t function) const;
};

/// The child's side. `task` is "profile", or a function's index.
std::string analyse(std::span<const uint8_t> module, const std::string& task);

}  // namespace ferry::sandbox
