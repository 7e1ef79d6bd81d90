// Runs gcc or clang on the source of a unit, under limits.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "translator/c/unit_writer.hpp"

namespace ferry {

struct CompilerOptions {
  std::string program = "clang-19";  ///< Or a gcc.
  std::chrono::seconds time_limit{120};
  uint64_t memory_limit = uint64_t{4} << 30;
  /// If set, the compiler is started as `launcher WORK_FOLDER COMPILER ARGUMENTS...`. The launcher
  /// must call hold_lifeline.
  std::filesystem::path launcher = {};
  /// Address space that it gets beyond `memory_limit`, for its own code and libraries.
  uint64_t code_bytes = 0;
};

/// Thread-safe.
class CCompiler {
 public:
  /// clang compiles for any target, given lld, and a gcc only for its own architecture. Throws
  /// Error if the compiler does not run.
  CCompiler(CompilerOptions options, const Target& target);

  /// The unit, or nothing if the compiler needs more than `time_limit`. Its temporary files are in
  /// a new folder under `scratch`. Throws Error with the reason, and on `stop`.
  std::optional<std::string> run(const UnitSource& source, const std::filesystem::path& scratch,
                                 std::chrono::seconds time_limit,
                                 const std::stop_token& stop = {}) const;

  const CompilerOptions& options() const { return options_; }
  /// The first line of the compiler's --version.
  const std::string& name() const { return name_; }
  /// All that a unit depends on besides its source and its effort.
  const std::string& identity() const { return identity_; }

 private:
  CompilerOptions options_;
  std::string name_;
  bool is_clang_;
  std::vector<std::string> command_;
  std::string identity_;
};

}  // namespace ferry
