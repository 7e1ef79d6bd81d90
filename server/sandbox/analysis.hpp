// The steps that decode a stranger's module: validating it, profiling it, and translating it to C
// or OpenCL. They run in a child under limits on time and memory, confined as a worker is.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/paths.hpp"
#include "common/base/process.hpp"
#include "server/sandbox/loop_analysis.hpp"
#include "translator/call_plan.hpp"
#include "translator/code_cache.hpp"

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

/// What the gateway must know of a function to have it run.
struct FunctionPlan {
  /// For the log.
  std::string name;
  /// Its proven footprint as JSON, or empty.
  std::string proof;
  CallPlan code;
};

/// The module's own code is the cause, so trying again is no use.
class Unsuitable : public Error {
 public:
  using Error::Error;
};

/// The parent's side. Thread-safe. Failures throw Error, and so does `stop`.
struct SandboxedAnalysis {
  std::chrono::seconds time_limit;
  uint64_t memory_limit;
  std::stop_token stop = {};
  std::string program = private_path("ferry-confine");

  /// Fails unless the module is valid, and one that a server can run.
  ModuleSummary validate(std::span<const uint8_t> module) const;
  /// The candidates, as JSON.
  std::string profile(std::span<const uint8_t> module) const;
  /// `compiled` are the functions that have code, in order.
  FunctionPlan plan(std::span<const uint8_t> module, uint32_t function,
                    std::span<const uint32_t> compiled = {}) const;
  /// The functions of each unit, for a device that needs them all.
  std::vector<std::vector<uint32_t>> plan_module(std::span<const uint8_t> module) const;
  UnitSource translate(std::span<const uint8_t> module, const PlannedUnit& unit,
                       const Target& target = server_target) const;
  /// For the log. It never fails: a name that cannot be read is replaced by the index.
  std::string function_name(std::span<const uint8_t> module, uint32_t function) const;
  /// The loop's name is that of the profile's `body()`.
  KernelProfile profile_loop(std::span<const uint8_t> module, const LoopCode& loop) const;
  KernelSource translate_loop(std::span<const uint8_t> module, const LoopCode& loop) const;

  /// What a child has printed. Throws Unsuitable for a refusal.
  std::string answer_of(Finished child) const;
  std::string run(std::span<const uint8_t> module, const char* task,
                  const LoopCode& code = {}) const;
};

/// The child's status when it has printed why the task cannot be done, in place of a result.
inline constexpr int refused_status = 2;

/// The child's side. `task` is the name of one of SandboxedAnalysis's functions, and a single
/// function is given as the code's `body`. `input` is the module, and for `plan` and `translate`
/// lines of plan_text.hpp before it. Throws Error.
std::string analyse(std::vector<uint8_t> input, const std::string& task, const LoopCode& code);

}  // namespace ferry::sandbox
