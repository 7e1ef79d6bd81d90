// The modules that devices have sent, apart for each token, and the summaries that spare a known
// module its validation. It is a cache: a device sends its module again if it is gone.
#pragma once

#include "server/access/tokens.hpp"
#include "server/gateway/compile/program.hpp"

namespace ferry {

/// `digest` must be 64 lower-case hexadecimal digits.
ProgramName program_name(const Token& token, const std::string& digest);

/// Thread-safe.
class ProgramStore {
 public:
  /// Creates its folders in the state.
  explicit ProgramStore(const ServerOptions& options);

  /// Quick. Null if the module is not in memory.
  std::shared_ptr<ServedProgram> loaded(const ProgramName& name);
  /// Null if the module is not on disk, or is damaged there.
  std::shared_ptr<ServedProgram> load(const ProgramName& name);
  /// Throws Error unless the bytes have the name's digest and are a module that a server can run. A
  /// full disk is no failure: the module is then only in memory.
  std::shared_ptr<ServedProgram> add(const ProgramName& name, std::vector<uint8_t> bytes);

 private:
  std::filesystem::path module_file(const ProgramName& name) const;
  sandbox::ModuleSummary summarise(const ProgramName& name, std::span<const uint8_t> bytes) const;
  std::shared_ptr<ServedProgram> keep(std::shared_ptr<ServedProgram> program);

  const std::filesystem::path modules_;
  const std::filesystem::path summaries_;
  const uint64_t max_disk_bytes_;
  const sandbox::SandboxedAnalysis analysis_;
  std::mutex mutex_;
  /// The one used last comes last.
  std::vector<std::shared_ptr<ServedProgram>> programs_;
};

}  // namespace ferry
