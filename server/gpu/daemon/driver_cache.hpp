// The folder in which OpenCL drivers keep what they have compiled, with a checksum for each file.
//
// Drivers run what they find there unchecked, so one flipped bit would give wrong results for ever.
// They compile again what is missing.
#pragma once

#include <filesystem>

#include "common/base/descriptor.hpp"

namespace ferry::opencl {

/// Thread-safe, and several servers may share a folder. If it cannot be written, drivers cannot
/// cache there either, so failures are ignored.
class DriverCache {
 public:
  /// Creates the folder.
  explicit DriverCache(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }
  /// Points the environment at the folder. Call it before any driver or thread starts.
  void offer_to_drivers() const;
  /// Whether somebody has deleted the folder. The sandbox allows no other in its place.
  bool is_deleted() const;

  /// Call before a driver builds. It also removes the oldest files, if there are too many.
  void remove_damaged() const;
  /// Call after a driver has compiled for `seconds`. Takes the checksums of what it wrote.
  void record(double seconds) const;

 private:
  std::filesystem::path files() const { return folder_ / "files"; }
  std::filesystem::path drafts() const { return files() / "tmp"; }
  std::filesystem::path checksums() const { return folder_ / "checksums"; }

  std::filesystem::path folder_;
  Descriptor opened_;
};

}  // namespace ferry::opencl
