// Compiles C source to shared libraries for this machine, and keeps them on disk.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "vm/module/module.hpp"

namespace ferry {

struct CompilerOptions {
  std::string program = "clang-19";  ///< Or a gcc.
  int optimization = 3;              ///< As for -O.
  std::chrono::seconds time_limit{120};
  uint64_t memory_limit = uint64_t{4} << 30;
  /// Past this many bytes, the libraries that were used longest ago are removed.
  uint64_t disk_limit = uint64_t{1} << 30;
  /// If set, the compiler is started as `launcher WORK_FOLDER COMPILER ARGUMENTS...`.
  std::filesystem::path launcher = {};
};

/// Thread-safe, and several processes may share a folder. A library is named by the hash of its
/// source, the compiler and the processor, so modules with the same code share it.
class CodeCache {
 public:
  /// Creates the folder. Throws Error if the compiler does not run.
  explicit CodeCache(std::filesystem::path folder, CompilerOptions compiler = {});

  /// The library for what translate_to_c has made, for Runner::load. Blocks while the compiler
  /// runs, or while another thread compiles the same code. Throws Error with the reason.
  std::filesystem::path compile_source(const std::string& source);
  /// The same, but it never starts the compiler.
  std::optional<std::filesystem::path> find_source(const std::string& source) const;

  /// The first line of the compiler's --version.
  const std::string& compiler_name() const { return compiler_name_; }

 private:
  std::filesystem::path path_for(const std::string& source) const;
  void run_compiler(const std::string& source, const std::filesystem::path& library) const;

  std::filesystem::path folder_;
  CompilerOptions compiler_;
  std::string compiler_name_;
  std::vector<std::string> command_;
  std::string identity_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::set<std::filesystem::path> compiling_;
};

}  // namespace ferry
