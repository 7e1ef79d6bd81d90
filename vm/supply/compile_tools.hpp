// What `ferry run` and ferry-compile both need in order to compile: programs, and a place to work.
#pragma once

#include <filesystem>
#include <string>

#include "common/base/descriptor.hpp"
#include "vm/native/target.hpp"

namespace ferry {

/// Whether FERRY_BOUNDS asks for explicit checks. Throws Error for an unknown value.
bool explicit_bounds_asked();

/// What FERRY_CC names, or else the first compiler on PATH that can make code for `architecture`.
/// It starts no process. Throws Error.
std::filesystem::path find_c_compiler(Target::Architecture architecture);

/// The ferry-compile that is installed with this program or library, or else the one on PATH.
/// Throws Error.
std::filesystem::path find_ferry_compile();

/// TMPDIR, /tmp or /dev/shm: the first that can be written. Throws Error.
std::filesystem::path find_scratch_parent();

/// A temporary folder that the next one removes, if its own process was killed before it could.
class ScratchFolder {
 public:
  /// Throws Error.
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

/// A run starts `ferry-compile --for-run PRIORITY COMPILER SCRATCH`, with the module as its input,
/// and a pack comes out. The request is a pack too, whose two records list the hot functions and
/// the others. ferry-compile chooses how many of them to compile, unless it is told `all`.
namespace compile_request {
inline constexpr const char* flag = "--for-run";
inline constexpr int descriptor = 3;
/// The priorities.
inline constexpr std::string_view background = "background";  ///< Some, with idle processors.
inline constexpr std::string_view awaited = "awaited";        ///< Some, as soon as it can.
inline constexpr std::string_view all = "all";
}  // namespace compile_request

}  // namespace ferry
