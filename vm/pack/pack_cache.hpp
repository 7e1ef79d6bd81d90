// One module's files in the device's cache: its pack, and a small note beside it.
//
// Any number of processes may share them. Records are only appended, each with one write, and a
// reader passes over a torn one, so neither takes a lock. A cache that cannot be used acts as an
// empty one that forgets, and `problem` says why.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>

#include "common/base/descriptor.hpp"
#include "vm/pack/pack.hpp"

namespace ferry {

/// Not thread-safe.
class PackCache {
 public:
  /// Of all packs together.
  static constexpr uint64_t max_bytes = 256 << 20;

  /// FERRY_CACHE, or `ferry` under XDG_CACHE_HOME or ~/.cache. Empty if there is no home.
  static std::filesystem::path default_folder();

  /// It touches no file yet. `codec` must outlive it.
  PackCache(const std::filesystem::path& folder, const PackCodec& codec);
  PackCache(const PackCache&) = delete;
  PackCache& operator=(const PackCache&) = delete;
  ~PackCache() { release(); }

  /// Gives `use` each record that it has not given yet.
  void read_new(const std::function<void(const PackRecord&)>& use);
  /// False if it could not.
  bool append(const PackRecord& record);

  /// Whether this process should compile the module now. It should not while another has the claim
  /// and has lately made progress.
  bool claim();
  /// Gives up the claim, and trims the cache if it has grown.
  void release();

  std::string read_note();
  void write_note(std::string_view content);

  const std::filesystem::path& path() const { return path_; }
  /// The last reason why the cache could not be used, or empty.
  const std::string& problem() const { return problem_; }
  /// Makes the folder if need be. Throws Error unless it is private and can be written.
  static void check_folder(const std::filesystem::path& folder);

 private:
  using Steady = std::chrono::steady_clock;

  bool has_header(const Descriptor& file) const;
  Descriptor open_for_appending() const;

  const PackCodec& codec_;
  std::filesystem::path folder_;
  std::filesystem::path path_;
  std::filesystem::path note_path_;
  std::string problem_;

  ino_t read_file_ = 0;
  uint64_t read_bytes_ = 0;
  Descriptor claimed_;
  bool has_grown_ = false;
  /// When a claim was first refused since the pack last grew.
  std::optional<Steady::time_point> refused_since_;
};

}  // namespace ferry
