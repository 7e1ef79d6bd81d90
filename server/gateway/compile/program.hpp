// A module that the server holds for one token, with its profile and its compiled functions. All of
// the token's devices that run the module share it.
#pragma once

#include <map>

#include "common/base/clock.hpp"
#include "server/control/control.hpp"
#include "server/gateway/compile/toolchain.hpp"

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
  /// The memory of the module, its profile and its proofs.
  uint64_t held_bytes() const { return held_bytes_; }

  /// The candidates, as JSON. The first call takes a while. Throws Error.
  const std::string& profile(const sandbox::SandboxedAnalysis& analysis);
  /// Queues a compile if the code is not there. `quota` is the token's, of compiles at once.
  Code compile(uint32_t function, Toolchain& toolchain, uint64_t quota);
  /// The functions whose code is there now.
  std::vector<control::Compiled> compiled();

 private:
  struct Outcome {
    control::Compiled code;
    /// When a failure is no longer believed.
    Time retry_at = {};
    bool usable() const;
  };

  std::optional<control::Compiled> known(uint32_t function);
  std::optional<sandbox::Translation> translate_quickly(uint32_t function) const;
  bool build(uint32_t function, std::optional<sandbox::Translation> translation,
             Toolchain& toolchain, const std::stop_token& stop);
  void note(const Outcome& outcome);

  const ProgramName name_;
  const std::vector<uint8_t> bytes_;
  const sandbox::ModuleSummary summary_;
  std::atomic<uint64_t> held_bytes_ = bytes_.size();
  std::mutex profiling_;
  std::string profile_;
  std::mutex looking_up_;
  std::mutex mutex_;
  /// The latest of each function.
  std::map<uint32_t, Outcome> outcomes_;
};

}  // namespace ferry
