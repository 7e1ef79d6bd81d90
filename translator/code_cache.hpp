// Compiles units for the server's own processor, and keeps them on disk.
#pragma once

#include "common/base/checked_file.hpp"
#include "common/base/error.hpp"
#include "translator/c_compiler.hpp"

namespace ferry {

inline constexpr Target server_target{.side = Target::Side::server};

/// The compiler has failed or has run out of time, and might not with less effort.
class CompilerFailure : public Error {
 public:
  using Error::Error;
};

/// Thread-safe, and several processes may share a folder. A unit is a checked file that is named by
/// its owner and by the hash of its source, the compiler and the processor. So an owner's modules
/// share the units that they have in common, and owners share nothing.
class CodeCache {
 public:
  static constexpr uint64_t usual_disk_limit = uint64_t{1} << 30;

  /// Creates the folder. Past `disk_limit` bytes, units are removed as trim_cache chooses. Throws
  /// Error if the compiler does not run.
  explicit CodeCache(const std::filesystem::path& folder, CompilerOptions compiler = {},
                     uint64_t disk_limit = usual_disk_limit, DamageReport report = nullptr);

  /// The name of the unit, which is compiled unless it is there. Throws Error with the reason, and
  /// on `stop`.
  std::string compile(const UnitSource& source, std::string_view owner = {},
                      const std::stop_token& stop = {}) const;
  /// A unit's bytes, checked now. Nothing if it has gone or is damaged.
  std::optional<std::string> read(const std::string& name) const;
  /// Quick, for it checks nothing.
  bool has(const std::string& name) const;

  const std::filesystem::path& folder() const { return folder_; }
  const CCompiler& compiler() const { return compiler_; }

 private:
  std::string run_compiler(const UnitSource& source, const std::stop_token& stop) const;

  std::filesystem::path folder_;
  CCompiler compiler_;
  uint64_t disk_limit_;
  DamageReport report_;
};

}  // namespace ferry
