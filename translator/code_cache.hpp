// Compiles C source to shared libraries for this machine, and keeps them on disk.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/checked_file.hpp"
#include "common/wasm/module.hpp"

namespace ferry {

struct CompilerOptions {
  std::string program = "clang-19";  ///< Or a gcc.
  int optimization = 3;              ///< As for -O.
  std::chrono::seconds time_limit{120};
  uint64_t memory_limit = uint64_t{4} << 30;
  /// Past this many bytes, libraries are removed as trim_cache chooses.
  uint64_t disk_limit = uint64_t{1} << 30;
  /// If set, the compiler is started as `launcher WORK_FOLDER COMPILER ARGUMENTS...`. The launcher
  /// must call hold_lifeline.
  std::filesystem::path launcher = {};
};

/// Thread-safe, and several processes may share a folder. A library is a checked file that is named
/// by its owner and by the hash of its source, the compiler and the processor. So an owner's
/// modules share the code that they have in common, and owners share nothing.
class CodeCache {
 public:
  /// Creates the folder. Throws Error if the compiler does not run.
  explicit CodeCache(std::filesystem::path folder, CompilerOptions compiler = {},
                     DamageReport report = nullptr);

  /// The library for what translate_to_c has made, for Runner::load. Blocks while the compiler
  /// runs, or while another thread compiles the same code. Throws Error with the reason, and on
  /// `stop`.
  std::filesystem::path compile_source(const std::string& source, std::string_view owner = {},
                                       const std::stop_token& stop = {});
  /// The same, but it never starts the compiler.
  std::optional<std::filesystem::path> find_source(const std::string& source,
                                                   std::string_view owner = {}) const;
  /// A library's bytes, checked now. Nothing if it has gone or is damaged.
  std::optional<std::string> read(const std::filesystem::path& library) const;

  /// Compiles past the cache. Nothing if the compiler needs more than `time_limit`.
  std::optional<std::string> run_compiler(const std::string& source,
                                          std::chrono::seconds time_limit,
                                          const std::stop_token& stop = {}) const;

  /// The first line of the compiler's --version.
  const std::string& compiler_name() const { return compiler_name_; }
  /// All that a library depends on besides its source.
  const std::string& identity() const { return identity_; }

 private:
  std::filesystem::path path_for(const std::string& source, std::string_view owner) const;

  std::filesystem::path folder_;
  CompilerOptions compiler_;
  DamageReport report_;
  std::string compiler_name_;
  std::vector<std::string> command_;
  std::string identity_;

  std::mutex mutex_;
  std::condition_variable_any finished_;
  std::set<std::filesystem::path> compiling_;
};

}  // namespace ferry
