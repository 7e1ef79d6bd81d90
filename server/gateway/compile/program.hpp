// A module that the server holds for one token, with its profile and its compiled functions. All of
// the token's devices that run the module share it.
#pragma once

#include <map>

#include "common/base/clock.hpp"
#include "server/control/control.hpp"
#include "server/gateway/compile/toolchain.hpp"
#include "server/gateway/compile/unit_index.hpp"

namespace ferry {

struct ProgramName {
  /// Stands for the token in the caches. It is empty on a server without tokens.
  std::string owner;
  /// The module's SHA-256.
  std::string digest;

  bool operator==(const ProgramName&) const = default;
};

/// Thread-safe. Only the sandbox decodes the module's bytes.
class ServedProgram : public std::enable_shared_from_this<ServedProgram> {
 public:
  /// A function's code, or the reason why it has none. It is wanted for as long as this lives.
  class Code {
   public:
    explicit Code(control::Compiled known) : known_(std::move(known)) {}
    Code(CompileQueue::Claim claim, std::shared_ptr<ServedProgram> program, uint32_t function);

    bool ready() const { return !claim_ || claim_->done(); }
    /// Sets the event once it is ready.
    void signal(const std::shared_ptr<const Event>& event) {
      claim_ ? claim_->signal(event) : event->set();
    }
    /// It must be ready.
    control::Compiled get() const;

   private:
    control::Compiled known_;
    std::optional<CompileQueue::Claim> claim_;
    std::shared_ptr<ServedProgram> program_;
  };

  ServedProgram(ProgramName name, std::vector<uint8_t> bytes, sandbox::ModuleSummary summary);

  const ProgramName& name() const { return name_; }
  std::span<const uint8_t> bytes() const { return bytes_; }
  const sandbox::ModuleSummary& summary() const { return summary_; }
  /// The memory of the module, its profile and its outcomes.
  uint64_t held_bytes() const { return held_bytes_; }

  /// The candidates, as JSON. The first call takes a while. Throws Error.
  const std::string& profile(const sandbox::SandboxedAnalysis& analysis);
  /// Queues a compile if the code is not there. `quota` is the token's, of compiles at once.
  Code compile(uint32_t function, Toolchain& toolchain, uint64_t quota);
  /// The functions whose code is there now.
  std::vector<control::Compiled> compiled(const CodeCache& cache);
  /// The names of the units that the function was last given. Empty if it has no code.
  std::set<std::string> units(uint32_t function);

 private:
  struct Outcome {
    control::Compiled code;
    std::set<std::string> units = {};
    /// When a failure is no longer believed.
    Time retry_at = {};
  };

  std::optional<control::Compiled> known(uint32_t function, const CodeCache& cache);
  std::optional<sandbox::FunctionPlan> plan_quickly(uint32_t function);
  bool build(uint32_t function, std::optional<sandbox::FunctionPlan> plan, Toolchain& toolchain,
             const std::stop_token& stop);
  size_t compile_units(const CallPlan& plan, const sandbox::SandboxedAnalysis& analysis,
                       const CodeCache& cache);
  std::string compile_unit(PlannedUnit unit, const sandbox::SandboxedAnalysis& analysis,
                           const CodeCache& cache) const;
  void note(const Outcome& outcome);

  const ProgramName name_;
  const std::vector<uint8_t> bytes_;
  const sandbox::ModuleSummary summary_;
  std::atomic<uint64_t> held_bytes_ = bytes_.size();
  std::mutex profiling_;
  std::string profile_;
  std::mutex looking_up_;
  /// It is read at the first look for code.
  std::optional<UnitIndex> index_;
  std::mutex mutex_;
  /// The latest of each function.
  std::map<uint32_t, Outcome> outcomes_;
};

}  // namespace ferry
