// The steps that decode a stranger's module: validating it, profiling it, and translating it to C.
// They run in a child under limits on time and memory, confined as a worker is.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace ferry::sandbox {

/// All that the gateway knows of a module besides its bytes.
struct ModuleSummary {
  uint32_t functions = 0;
  /// The initial sizes of the memory, and of all tables together.
  uint32_t memory_pages = 0;
  uint32_t table_elements = 0;

  std::string text() const;
  static std::optional<ModuleSummary> parse(const std::string& text);
};

struct Translation {
  /// The function's proven footprint as JSON, or empty.
  std::string proof;
  std::string source;
};

/// The gateway's side. Failures throw Error, and so does `stop`.
struct SandboxedAnalysis {
  std::chrono::seconds time_limit;
  uint64_t memory_limit;
  std::stop_token stop = {};

  /// Fails unless the module is valid, and one that a server can run.
  ModuleSummary validate(std::span<const uint8_t> module) const;
  /// The candidates, as JSON.
  std::string profile(std::span<const uint8_t> module) const;
  Translation translate(std::span<const uint8_t> module, uint32_t function) const;
  /// For the log. It never fails: a name that cannot be read is replaced by the index.
  std::string function_name(std::span<const uint8_t> module, uint32_t function) const;
};

/// The child's status when it has printed why the task cannot be done, in place of a result.
inline constexpr int refused_status = 2;

/// The child's side. `task` is the name of one of SandboxedAnalysis's functions. Throws Error.
std::string analyse(std::vector<uint8_t> module, const std::string& task, uint32_t function);

}  // namespace ferry::sandbox
